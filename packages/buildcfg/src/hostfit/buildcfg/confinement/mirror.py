"""A *mirror* is a folder that looks like the whole file system, and that a project may change.

`/a/b` is at `ROOT/a/b`. The project's own files are copies, up to a limit. All else is a
*stand-in*: a symbolic link to the real thing. Before a change goes through a stand-in, that is
*opened*: a file becomes a copy, and a folder becomes a folder of stand-ins.
"""

import contextlib
import fcntl
import filecmp
import heapq
import os
import shutil
import stat
import tempfile
from pathlib import Path

_MARK = "/./."  # a stand-in's target starts so, which tells it from any other link
_MAX_LINKS = 40
# What is copied before anything asks for it.
_MAX_BYTES, _MAX_ENTRIES, _SHARE_OF_DISK = 256 << 20, 40_000, 0.25
_LARGE_FILE = 2 << 20
_FICLONE = 0x40049409
_NOT_SOURCES = {"CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
_NEVER_LINKED = {"HEAD", ".gitmodules", ".gitignore", ".gitattributes"}  # git would not follow


class Mirror:
    def __init__(self, root: Path, source: Path, scratch: Path) -> None:
        """`scratch` holds the mirror, and is never copied."""
        self.root, self._scratch = str(root), str(scratch)
        self._bytes_left = min(_MAX_BYTES, int(shutil.disk_usage(scratch).free * _SHARE_OF_DISK))
        self._entries_left = _MAX_ENTRIES
        self.is_partial = False  # whether the limits left any sources out
        self._shown: set[str] = set()  # real paths, of all but folders that were opened
        # A subfolder often reads its neighbours, and git compares the whole checkout.
        checkout = next((p for p in (source, *source.parents) if (p / ".git").exists()), source)
        self.trees = [*dict.fromkeys([source, checkout])]
        self._open_folder("")
        for tree in self.trees:
            self.open(f"{self.root}{tree}")
            self._copy_tree(str(tree))
        self._redirect_worktree(checkout / ".git")

    def open(self, path: str, *, follows: bool = True) -> None:
        """Open the stand-ins that a path leads through, and with `follows` the one it ends at."""
        ahead, here, links = path.rstrip("/").split("/")[::-1], "", 0
        while ahead and links < _MAX_LINKS:
            name = ahead.pop()
            if name in ("", ".", ".."):
                here = here.rpartition("/")[0] if name == ".." else here
                continue
            step = f"{here}/{name}"
            if not (ahead or follows) or not os.path.islink(step):
                here = step
                continue
            target = os.readlink(step)
            if target.startswith(f"{_MARK}/") and step.startswith(f"{self._scratch}/"):
                real = target.removeprefix(_MARK)
                if os.path.isdir(real) and real != self._scratch:
                    self._open_folder(real, step)
                elif os.path.isfile(real):
                    self._copy_file(real, step)
                here = step
            else:
                ahead += target.split("/")[::-1]
                here, links = "" if target.startswith("/") else here, links + 1

    def changed(self) -> list[str]:
        """Return what really exists, and has been removed or given other content here."""
        paths = (path for path in self._shown if "/.git/" not in f"{path}/")
        return sorted(path for path in paths if self._is_changed(path))

    def _is_changed(self, real: str) -> bool:
        try:
            if stat.S_ISLNK(os.lstat(self.root + real).st_mode):
                return False
            return os.path.isfile(real) and not filecmp.cmp(real, self.root + real)
        except OSError:
            return os.path.lexists(real)

    def _redirect_worktree(self, pointer: Path) -> None:
        """In a second checkout of a repository, .git is a file that names the first one's."""
        text = os.fsdecode(pointer.read_bytes()) if pointer.is_file() else ""
        if text.startswith("gitdir: /"):
            self.open(copy := f"{self.root}{pointer}")
            Path(copy).write_bytes(os.fsencode(text.replace("/", f"{self.root}/", 1)))
            self.open(self.root + os.path.realpath(text.removeprefix("gitdir: ").strip()))

    def _copy_tree(self, top: str) -> None:
        """The limits leave out builds and environments first, then what is large or deep."""
        ahead = [(False, False, 0, top)]
        while ahead:
            is_made, _, depth, path = heapq.heappop(ahead)
            place = self.root + path
            with contextlib.suppress(OSError):
                if os.path.isdir(path):
                    entries = _entries(path)
                    if os.path.islink(place):
                        if len(entries) > self._entries_left:
                            self.is_partial |= not is_made
                            continue
                        self._entries_left -= len(entries)
                        self._open_folder(path)
                    for each in [] if _is_object_store(path) else entries:
                        if each.is_symlink() or each.path in (self._scratch, str(self.trees[0])):
                            continue
                        is_folder = each.is_dir()
                        marks = (f"{each.path}/{name}" for name in _NOT_SOURCES if is_folder)
                        is_late = is_made or any(map(os.path.exists, marks))
                        is_large = not is_folder and each.stat().st_size > _LARGE_FILE
                        heapq.heappush(ahead, (is_late, is_large, depth + 1, each.path))
                elif os.path.isfile(path) and os.path.islink(place):
                    size = os.path.getsize(path)
                    if size > _LARGE_FILE and _clone(path, place):
                        continue
                    if size > self._bytes_left:
                        self.is_partial |= not is_made
                        continue
                    self._copy_file(path, place)
                    self._bytes_left -= size

    def _open_folder(self, real: str, place: str | None = None) -> None:
        place = place or self.root + real
        if os.path.islink(place):
            os.unlink(place)
        os.mkdir(place)
        self._shown.discard(real)
        if _is_object_store(real):  # git reads these where they are, and never has to copy one
            os.mkdir(f"{place}/info")
            Path(place, "info/alternates").write_bytes(os.fsencode(real) + b"\n")
            return
        entries = _entries(real or "/")
        is_a_build = {"CMakeCache.txt", "CMakeFiles"} <= {each.name for each in entries}
        for entry in entries:
            if is_a_build and entry.name == "CMakeCache.txt":  # CMake refuses one that has moved
                continue
            target = _MARK + entry.path
            if entry.is_symlink():
                target = os.readlink(entry.path)
                target = self.root + target if target.startswith("/") else target
            elif not is_a_build or os.path.exists(f"{real}/CMakeLists.txt"):
                self._shown.add(entry.path)
            os.symlink(target, f"{place}/{entry.name}")
            if entry.name in _NEVER_LINKED and entry.is_file(follow_symlinks=False):
                with contextlib.suppress(OSError):
                    self._copy_file(entry.path, f"{place}/{entry.name}")
        # A folder above the sources may be one that can be entered, but not listed.
        for path in self._needed(real):
            if not os.path.lexists(self.root + path):
                os.symlink(_MARK + path, self.root + path)

    def _needed(self, folder: str) -> set[str]:
        chains = ((tree, *tree.parents) for tree in (*self.trees, Path(self._scratch)))
        paths = (str(path) for chain in chains for path in chain if path.name)
        return {path for path in paths if path.rpartition("/")[0] == folder}

    def _copy_file(self, real: str, place: str) -> None:
        os.unlink(place)
        try:
            shutil.copy2(real, place)
        except OSError:
            Path(place).unlink(missing_ok=True)
            os.symlink(_MARK + real, place)
            raise


def _clone(real: str, place: str) -> bool:
    """Put a reflink in a stand-in's place, which takes no room, if the file system has those."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(place)) as folder:
        try:
            with open(real, "rb") as source, open(clone := f"{folder}/clone", "wb") as target:
                fcntl.ioctl(target, _FICLONE, source.fileno())
        except OSError:
            return False
        shutil.copystat(real, clone)
        os.replace(clone, place)
    return True


def _entries(folder: str) -> "list[os.DirEntry[str]]":
    try:
        with os.scandir(folder) as entries:
            return [*entries]
    except OSError:
        return []


def _is_object_store(folder: str) -> bool:
    parent, _, name = folder.rpartition("/")
    return name == "objects" and os.path.isfile(f"{parent}/HEAD")
