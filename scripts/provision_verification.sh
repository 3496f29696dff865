#!/usr/bin/env bash
# Takes the place of Tensile's script of the same name. `hostfit tune.library` does the work.
set -eo pipefail

usage="Usage: $0 WORKING_PATH TENSILE_PATH LIBRARY [options]

LIBRARY is a target, such as arcturus, vega20, vega10, mi25, r9nano or hip. rocBLAS is built too,
unless you give --no-build. Any other option is one of tune.library:
"

folder=$(dirname -- "$(realpath -- "$0")")
if [ -x "$folder/hostfit" ]; then
    hostfit=("$folder/hostfit")
elif [ -x "$folder/run" ] && ! command -v hostfit >/dev/null; then
    hostfit=("$folder/run" hostfit)
else
    hostfit=(hostfit)
fi

words=() options=() build=(--build-rocblas)
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) echo "$usage" && exec "${hostfit[@]}" tune.library --help ;;
    --no-build) build=() ;;
    --) shift && words+=("$@") && break ;;
    -n | --no-* | --redo | --plan | --json | --only-tuned | --build-rocblas) options+=("$1") ;;
    --example | --install-dependencies | --*=* | -[a-z]?*) options+=("$1") ;;
    -?*) options+=("${@:1:2}") && if [ $# -gt 1 ]; then shift; fi ;;
    *) words+=("$1") ;;
    esac
    shift
done
if [ ${#words[@]} != 3 ]; then
    echo "${usage%%$'\n'*}" >&2
    echo "It takes 3 arguments, and got ${#words[@]}. See --help." >&2
    exit 2
fi

exec "${hostfit[@]}" tune.library "${words[2]}" "--work=${words[0]}" "--tensile-path=${words[1]}" \
    "${build[@]}" "${options[@]}"
