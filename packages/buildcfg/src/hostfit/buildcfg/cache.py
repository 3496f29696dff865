"""Reads what CMake remembers of a configured build."""

import re
from pathlib import Path
from typing import NamedTuple

from hostfit.processes import BuildError

from .tool import is_boolean, is_on

MAX_BYTES = 16 << 20

_ENTRY = re.compile(r'^(?!#|//)"?([^:"\n]+)"?:([A-Z]+)=(.*)$', re.M)


class Entry(NamedTuple):
    type: str
    value: str


def read_cache(folder: Path) -> dict[str, Entry]:
    """Return nothing for a folder that has not been configured."""
    path = folder / "CMakeCache.txt"
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_BYTES:
        raise BuildError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    text = path.read_text(errors="surrogateescape")
    # CMake puts apostrophes around a value that ends in a space.
    return {
        name: Entry(kind, re.sub(r"^'(.*[ \t])'$", r"\1", value))
        for name, kind, value in _ENTRY.findall(text)
    }


def enabled_options(folder: Path) -> list[str]:
    """Return the names of the project's options that are on in a build folder."""
    if not (cache := read_cache(folder)):
        raise BuildError(
            f"{folder} is not a configured CMake build: it has no CMakeCache.txt. "
            "Run build.configure, and name the folder that it prints."
        )
    return [
        name
        for name, (kind, value) in cache.items()
        if kind != "INTERNAL" and is_boolean(value) and is_on(value) and name[:6] != "CMAKE_"
    ]
