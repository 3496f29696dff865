"""Runs a program to its end, keeps its output, and explains its failure."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .groups import Group

Log = Callable[[str], None]

_ERROR = re.compile(
    r"(?<![-\w/.])(?i:error|fatal)( \w+)? ?:|^CMake Error|undefined reference|cannot find -l"
)
_EXCERPT_LINES = 8
_GRACE_SECONDS = 2  # Ninja needs a moment to end its own groups


class BuildError(Exception):
    """Something could not be configured, built or run."""

    exit_status = 1


def run_command(
    command: Sequence[str | Path],
    *,
    log: Log | None = None,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
    divert: Callable[[str], bool] | None = None,
    start: Callable[..., Group] = Group,
) -> str:
    """Return all that the program printed. `log` gets the command, then each line as it comes.

    `divert` sees each line first. One for which it returns true is neither logged nor returned.
    """
    words = [str(word) for word in command]
    log = log or (lambda line: None)
    log(f"$ {shlex.join(words)}")
    try:
        process = start(words, cwd, environ)
    except OSError as error:
        raise BuildError(f"cannot start {words[0]}: {error.strerror}") from error
    lines = []
    with process:
        try:
            for line in process.stdout or ():
                line = line.rstrip("\n")
                if not (divert and divert(line)):
                    lines.append(line)
                    log(line)
            status = process.wait()
        except BaseException:
            process.end(_GRACE_SECONDS)
            raise
    if status:
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        raise BuildError(f"{shlex.join(words)}\n{ending}:\n{_excerpt(lines)}".rstrip(":\n"))
    return "\n".join(lines)


def _excerpt(output: list[str]) -> str:
    """Return the lines from the first real error on, or else the last ones."""
    lines = [line for line in output if line.strip()]
    start = max(0, len(lines) - _EXCERPT_LINES)
    # A Python traceback has its cause at the end.
    if not any(line.startswith("Traceback") for line in lines):
        start = next((at for at, line in enumerate(lines) if _ERROR.search(line)), start)
    return "\n".join(f"  {line[:240]}" for line in lines[start : start + _EXCERPT_LINES])
