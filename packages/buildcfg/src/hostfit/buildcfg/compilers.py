"""Finds compilers, and proves that they work before a build depends on them."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostfit.processes import BuildError, Log, run_command

from .prerequisites import MissingPrerequisites, Problem

_GET_ONE = "Install GCC or Clang (on Debian: apt install gcc libc6-dev), or name a compiler in CC."


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # several words for CC="ccache gcc"
    version: str

    @property
    def settings(self) -> dict[str, str]:
        """The CMake values that select it."""
        return {"CMAKE_C_COMPILER": ";".join(self.command)}

    def fault(self, source: str, flags: Sequence[str] = ()) -> str | None:
        """Return why this program does not compile and link, or None if it does."""
        with tempfile.TemporaryDirectory(prefix="hostfit-") as folder:
            Path(folder, "probe.c").write_text(source)
            try:
                run_command([*self.command, *flags, "probe.c", "-o", "probe"], cwd=Path(folder))
            except BuildError as error:
                return str(error)
        return None


def find_c_compiler(environ: Mapping[str, str] | None = None) -> Compiler:
    """Return the compiler named in CC, or the first of cc, gcc and clang.

    Raises MissingPrerequisites if there is none that can link a program.
    """
    environ = os.environ if environ is None else environ
    try:
        named = shlex.split(environ.get("CC", ""))
        for program, *flags in [named] if named else [["cc"], ["gcc"], ["clang"]]:
            if path := shutil.which(program, path=environ.get("PATH", os.defpath)):
                command = (os.path.abspath(path), *flags)
                compiler = Compiler(command, run_command([*command, "--version"]).split("\n")[0])
                if fault := compiler.fault("#include <stdlib.h>\nint main(void) { return 0; }\n"):
                    raise BuildError(fault)
                return compiler
    except (BuildError, ValueError) as error:
        cause = f"The C compiler does not work: {error}"
    else:
        cause = f"CC names {named[0]}, which was not found." if named else "There is no C compiler."
    raise MissingPrerequisites([Problem(cause, _GET_ONE)])


def run_compiler(
    command: Sequence[str | Path],
    *,
    log: Log | None = None,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
    divert: Callable[[str], bool] | None = None,
) -> str:
    """Like `run_command`, with a temporary folder of its own that is then removed.

    nvcc leaves files there when it is stopped, and Clang does for HIP even when it succeeds.
    """
    environ = os.environ if environ is None else environ
    # A build may start sccache's server, which would outlive the folder and then fail.
    if shutil.which("sccache", path=environ.get("PATH")):
        return run_command(command, log=log, cwd=cwd, environ=environ, divert=divert)
    with tempfile.TemporaryDirectory(prefix="hostfit-", ignore_cleanup_errors=True) as folder:
        environ = {**environ, "TMPDIR": folder}
        return run_command(command, log=log, cwd=cwd, environ=environ, divert=divert)
