"""The script `run` of an exported profile, which needs only a shell."""

from collections.abc import Sequence

from .parts import Part
from .plan import Plan
from .shells import Shell


def launcher_script(parts: Sequence[Part], cpuinfo: str) -> str:
    """`cpuinfo` is the line of /proc/cpuinfo that tells the fitted processor."""
    quote = Shell.SH.quote
    names = " ".join(quote(part.library) for part in parts if part.library)
    variables = Shell.SH.script(Plan(tuple(c for part in parts for c in part.changes)))
    return f"""#!/bin/sh
# Runs a command under this profile: run COMMAND...
lib=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/lib
fitted={quote(cpuinfo)}
case $(cat /proc/cpuinfo) in
*"$fitted
"*) ;;
*)
    printf '%s\\n' "$0: not applied. It was fitted to: $fitted" >&2
    printf '%s\\n' "This machine has: $(grep -m1 "^${{fitted%%:*}}" /proc/cpuinfo)" >&2
    exec "$@" ;;
esac

loads() {{ said=$(LD_PRELOAD=$1 LD_LIBRARY_PATH=$2 /bin/sh -c : 2>&1) && [ -z "$said" ]; }}

for name in {names}; do
    entry=$lib/$name folders=${{LD_LIBRARY_PATH-}}
    case $lib in *" "*) entry=$name folders=$lib${{folders:+:$folders}} ;; esac
    loads "$entry" "$folders" || folders=${{folders:+$folders:}}$lib/spare
    if loads "$entry" "$folders"; then
        export LD_PRELOAD="$entry${{LD_PRELOAD:+:$LD_PRELOAD}}"
        [ -z "$folders" ] || export LD_LIBRARY_PATH="$folders"
    else
        printf '%s\\n' "$0: $name does not load here, and is left out. $said" >&2
    fi
done

{variables.partition(chr(10))[2]}exec "$@"
"""
