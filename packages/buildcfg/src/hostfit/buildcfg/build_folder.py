"""What hostfit writes into a build folder, and which files of the user's would be in its way."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hostfit.processes import BuildError, run_command

from .prerequisites import WrongRequest
from .tool import ninja_program

LOG, LOCK, STAMP = "hostfit.log", "hostfit.lock", "hostfit-build.json"
_LOG_START = re.compile(rb"\$ .* (-S|--build) ")
_CMAKES_OWN = re.compile(r"(^|/)(CMakeFiles/|(build\.ninja|\.ninja_\w+|cmake_install\.cmake)$)")
_MOST_NAMED = 5


def read_stamp(folder: Path) -> dict[str, object]:
    try:
        stamp = dict(json.loads((folder / STAMP).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return stamp if {"format", "fingerprint"} <= stamp.keys() else {}


def require_free(folder: Path) -> None:
    """Refuse a folder in which hostfit's own files would replace another's."""
    _refuse(folder, [name for name in (LOG, LOCK, STAMP) if _is_foreign(folder / name)])


def in_the_way(folder: Path, made: Path) -> list[str]:
    """Return what a first configure would replace. `made` is a dry run's build folder.

    Those can be saved. A build may come at any later time, so what is in its way is refused.
    """
    require_free(folder)
    if (folder / "CMakeCache.txt").exists() or read_stamp(folder) or not any(folder.glob("*")):
        return []
    files = {str(path.relative_to(made)) for path in made.rglob("*") if not path.is_dir()}
    if (folder / "CMakeFiles/cmake.check_cache").exists():  # a build without its cache
        files = {name for name in files if not _CMAKES_OWN.search(name)}
    else:
        _refuse(folder, sorted(n for n in set(_outputs(made)) - files if _has_content(folder / n)))
    return sorted(os.path.abspath(folder / name) for name in files if _has_content(folder / name))


def _refuse(folder: Path, names: list[str]) -> None:
    if names:
        more = " and more" if names[_MOST_NAMED:] else ""
        raise WrongRequest(
            f"a build in {folder} would replace what hostfit did not write: "
            f"{', '.join(names[:_MOST_NAMED])}{more}. "
            "Move that away, or name another folder in --build-dir."
        )


def _is_foreign(path: Path) -> bool:
    if not _has_content(path):
        return False
    if path.name == LOG and path.is_file():
        with path.open("rb") as file:
            return not _LOG_START.match(file.read(16 << 10))
    return not (path.name == STAMP and read_stamp(path.parent))


def _has_content(path: Path) -> bool:
    if path.is_dir():
        return any(path.iterdir())
    return path.is_symlink() or (path.exists() and path.stat().st_size > 0)


def _outputs(made: Path) -> Iterator[str]:
    try:
        lines = run_command([ninja_program(), "-C", made, "-t", "targets", "all"]).splitlines()
    except BuildError:  # the configure did not get that far
        return
    outputs = (line.rpartition(": ") for line in lines)
    yield from (name for name, _, rule in outputs if rule != "phony" and not os.path.isabs(name))
