"""The values that fit the code to a processor, or to any."""

import re
from collections.abc import Iterator, Mapping

from hostfit.hwinfo import HwinfoError, Machine, UnknownName
from hostfit.processes import BuildError

from .conventions import instruction_set, native_switches
from .dry_run import DryRun
from .options import Option
from .request import Value

_NATIVE = {"x86_64": "-march=native", "aarch64": "-mcpu=native", "ppc64le": "-mcpu=native"}
_COMPILERS = {"GNU": "gcc", "Clang": "clang", "IntelLLVM": "oneapi"}
_FLAGS = {"CMAKE_C_FLAGS": "CFLAGS", "CMAKE_CXX_FLAGS": "CXXFLAGS"}


def processor_values(
    target: Machine | None,
    options: Mapping[str, Option],
    dry_run: DryRun,
    project: str,
    environ: Mapping[str, str],
) -> Iterator[tuple[str, Value]]:
    """`target` is None for portable code. A project's own switch is preferred to flags."""
    is_native = bool(target and target.is_live)
    source = "--portable" if not target else "this processor" if is_native else "the snapshot"
    switches = native_switches(options.values(), project)
    yield from ((each.name, Value("ON" if is_native else "OFF", source)) for each in switches)
    if not is_native:
        # With its native switch off, a project may still assume AVX2.
        for option in options.values():
            if isa := instruction_set(option):
                yield option.name, Value("ON" if _has(target, isa) else "OFF", source)
    if not target or (is_native and switches) or "CMAKE_TOOLCHAIN_FILE" in dry_run.cache:
        return
    for name, variable in _FLAGS.items():
        compiler, version = _compiler(dry_run, name.split("_")[1])
        own = environ.get(variable, "")
        is_open = not re.search("-m(arch|cpu)=", own)
        if compiler and is_open and (flags := _flags(target, compiler, version)):
            yield name, Value(f"{own} {flags}".strip(), source)


def _has(target: Machine | None, isa: str) -> bool:
    try:
        return bool(target and target.may_i_use(isa))
    except UnknownName:
        return False


def _compiler(dry_run: DryRun, language: str) -> tuple[str | None, str]:
    paths = dry_run.folder.glob(f"CMakeFiles/*/CMake{language}Compiler.cmake")
    text = "".join(path.read_text(errors="replace") for path in paths)
    facts = dict(re.findall(r'set\(CMAKE_\w+?_COMPILER_(ID|VERSION) "(.*)"\)', text))
    return _COMPILERS.get(facts.get("ID", "")), facts.get("VERSION", "")


def _flags(target: Machine, compiler: str, version: str) -> str:
    import platform

    architecture = target.processor.process_architecture
    if target.is_live:
        return _NATIVE.get(architecture or "", "")
    if architecture and architecture != platform.machine():
        raise BuildError(
            f"the snapshot is of {architecture}, and this machine is {platform.machine()}. "
            "To cross-compile, --set CMAKE_TOOLCHAIN_FILE."
        )
    try:
        return " ".join(target.compiler_flags(compiler, version))
    except HwinfoError as error:
        raise BuildError(f"{error}. Get a newer compiler, or give --portable.") from error
