"""What can be told from a source tree without running it."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from hostfit.processes import BuildError

_VENDORED = re.compile(
    r"(?i)(third|3rd)[-_]?party|extern(al)?s?|vendor(ed)?|_?deps|contrib|submodules"
)
_STRING_OR_COMMENT = r'("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)|#\[\[(?s:.*?)(?:\]\]|\Z)|#.*'
_MAX_BYTES = 8 << 20  # that are searched of one CMake file; CMake itself reads all of it


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        if not (self.root / "CMakeLists.txt").is_file():
            fault = "has no CMakeLists.txt" if root.exists() else "does not exist"
            raise BuildError(f"{root} {fault}. Name the project's folder in --source.")

    @cached_property
    def project(self) -> str:
        match = re.search(
            r'(?im)^[ \t]*project\s*\(\s*"?([\w.+-]+)', code_of(self.root / "CMakeLists.txt")
        )
        return match[1] if match else self.root.name

    @cached_property
    def submodules(self) -> dict[Path, str]:
        """Each submodule's URL, those of submodules included."""
        return dict(_submodules(self.root))

    def is_vendored(self, file: str) -> bool:
        path = Path(file)
        if not path.is_relative_to(self.root):
            return True
        folders = [self.root / each for each in path.relative_to(self.root).parents[:-1]]
        return any(
            _VENDORED.fullmatch(folder.name)
            or folder in self.submodules
            or ((folder / "CMakeLists.txt").exists() and any(folder.glob("LICEN[CS]E*")))
            for folder in folders
        )

    @cached_property
    def code(self) -> str:
        """All the CMake code in the tree without comments, even what no configure reaches."""
        texts = []
        for parent, folders, names in os.walk(self.root):
            is_build = "CMakeCache.txt" in names and parent != str(self.root)
            folders[:] = [] if is_build else [each for each in folders if each[0] != "."]
            wanted = (n for n in names if n == "CMakeLists.txt" or n.endswith(".cmake"))
            texts += [] if is_build else [code_of(Path(parent, name)) for name in wanted]
        return "\n".join(texts)

    @property
    def declared_options(self) -> list[str]:
        """The names in `option()` commands, and CTest's own."""
        return [*re.findall(r"(?i)option\s*\(\s*(\w+)", self.code), "BUILD_TESTING"]

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.code))


def code_of(path: Path) -> str:
    """Return a CMake file without its comments, or nothing if it cannot be read."""
    return re.sub(_STRING_OR_COMMENT, r"\1", _text(path))


def _text(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_BYTES)


def _submodules(root: Path) -> Iterator[tuple[Path, str]]:
    for section in re.split(r"(?m)^[ \t]*\[submodule", _text(root / ".gitmodules"))[1:]:
        keys = dict(re.findall(r'(?m)^[ \t]*(path|url)\s*=\s*"?(.*?)"?\s*$', section))
        folder = Path(os.path.normpath(root / keys.get("path", ".")))
        if root in folder.parents and not folder.is_symlink():
            yield folder, keys.get("url", "")
            yield from _submodules(folder)
