"""Finds the files that a run has written, and tells a user's from caches and temporary files."""

import contextlib
import fnmatch
import os
import re
import stat
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from ...options import FitOptions

_SYSTEM = ("/dev", "/proc", "/sys", "/run", "/var/run", "/var/cache")
_TEMPORARY = ("/tmp", "/var/tmp")
_OURS = re.compile(r"hostfit-(?:probe|files|ledger|torch|ready)-")
_SCRATCH_FOLDER = re.compile(r"(?i)(?:.*[._-])?(?:py)?caches?(?:[._-].*)?|\.?te?mp|\.git")
_SCRATCH_FILE = re.compile(r"(?i).*[.-](?:lock|pid|te?mp|cache|pyc|shm|swp)|\.nfs.*")


class Places:
    def __init__(self, options: FitOptions, environ: Mapping[str, str], folder: str) -> None:
        self.folder, self._ignored = Path(folder).resolve(), options.ignore_file
        words = (word.rpartition("=")[2] for word in map(str, options.command[1:]))
        self._named = {
            Path(os.path.realpath(self.folder / word)) for word in words if _is_path(word)
        }
        # The user works in these folders, even if they are temporary ones.
        self._own = {self.folder, *self._named, Path("/")}
        self._temporary = _resolved(*_TEMPORARY, environ.get("TMPDIR"))
        others = map(environ.get, ("XDG_CACHE_HOME", "XDG_RUNTIME_DIR"))
        self._scratch = self._temporary | _resolved(*_SYSTEM, *others)
        home = os.path.realpath(environ.get("HOME") or "/nonexistent")
        self._settings = re.compile(rf"{re.escape(home)}/\.(?!local/share/)")

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def counts(self, path: Path) -> bool:
        """Tell whether a file is the user's, and no cache or temporary one."""
        if not self.may_count(path):
            return False
        root, folders = self._root_of(path)
        is_scratch = root not in self._own or any(map(_SCRATCH_FOLDER.fullmatch, folders))
        return path in self._named or not is_scratch

    def may_count(self, path: Path) -> bool:
        """People also save results in /tmp, or in a folder with `cache` in its name."""
        spellings = self.name_of(path), path.name, str(path), os.path.relpath(path, self.folder)
        for pattern in (os.path.normpath(os.path.expanduser(each)) for each in self._ignored):
            if any(fnmatch.fnmatch(n, p) for n in spellings for p in (pattern, f"{pattern}/*")):
                return False
        if path in self._named:
            return not path.is_relative_to("/proc") and not path.is_relative_to("/sys")
        root, folders = self._root_of(path)
        if root not in self._own and (
            root not in self._temporary or _OURS.match((*folders, path.name)[0])
        ):
            return False
        is_settings = root == Path("/") and self._settings.match(str(path))
        is_hidden = any(each[0] in "._" and _SCRATCH_FOLDER.fullmatch(each) for each in folders)
        return not (is_settings or is_hidden or _SCRATCH_FILE.fullmatch(path.name))

    def _root_of(self, path: Path) -> tuple[Path, tuple[str, ...]]:
        """Return the nearest known folder above a file, and those between them."""
        root = next(each for each in path.parents if each in self._own or each in self._scratch)
        return root, path.relative_to(root).parts[:-1]

    def scan(self, most: int) -> dict[Path, int]:
        """Return each ctime where a program that no probe sees, such as a static one, may write."""
        found = {}
        for path in islice(self._nearby(), most):
            with contextlib.suppress(OSError):
                if stat.S_ISREG((state := os.lstat(path)).st_mode):
                    found[Path(path)] = state.st_ctime_ns
        return found

    def without_those_in_use(self, paths: set[Path]) -> set[Path]:
        return paths and paths - _held_by_others()

    def _nearby(self) -> Iterator[str]:
        yield from map(str, self._named)
        waiting = [str(each) for each in (self.folder, *self._named) if each not in self._scratch]
        for folder in waiting:  # the nearest first
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for each in entries:
                    yield each.path
                    is_passed = each.name.startswith(".") or each.name.endswith("-packages")
                    if not is_passed and each.is_dir(follow_symlinks=False):
                        waiting.append(each.path)


def _resolved(*names: str | None) -> set[Path]:
    return {Path(each).resolve() for each in names if each}


def _is_path(word: str) -> bool:
    return 0 < len(word) < 256 and word.isprintable() and not word.startswith("-")


def _held_by_others() -> set[Path]:
    """The run is over, so these are not its files. hostfit's own log is among them."""
    held = set()
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for name in os.listdir(folder := f"/proc/{process}/fd"):
                with contextlib.suppress(OSError):
                    held.add(Path(os.readlink(f"{folder}/{name}")))
    return held
