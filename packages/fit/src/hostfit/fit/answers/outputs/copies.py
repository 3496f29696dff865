"""Copies of files as a default run left them, which can be put back."""

import contextlib
import json
import os
import shutil
import stat
from dataclasses import asdict, dataclass
from pathlib import Path

from hostfit.datafiles import backup_name, private_file, write_text

from .reading import digest_of

State = tuple[int, int, int] | None  # a file's ctime, size and inode


@dataclass
class Usual:
    digest: str
    size: int
    mode: int
    is_own: bool  # it is sure that the command wrote it, and no other program meanwhile


class Copies(dict[Path, Usual]):
    def __init__(self, store: Path) -> None:
        """A fit that goes on finds them in `store`."""
        self._store, self._index = store, store / "files.json"
        known = json.loads(self._index.read_text()) if self._index.exists() else {}
        super().__init__({Path(name): Usual(**each) for name, each in known.items()})

    def save(self) -> None:
        index = {str(path): asdict(each) for path, each in self.items()}
        write_text(private_file(self._index), json.dumps(index))

    def add(self, path: Path, *, is_own: bool) -> None:
        found = path.stat()
        self[path] = Usual(digest_of(path), found.st_size, stat.S_IMODE(found.st_mode), is_own)
        shutil.copyfile(path, private_file(self.copy_of(path)))

    def copy_of(self, path: Path) -> Path:
        return self._store / self[path].digest

    def put_back(self, path: Path, before: State) -> None:
        """A run may have left a link in its place, and nothing is ever written through that."""
        state = state_of(path)
        if (state and digest_of(path) == self[path].digest) or path.parent.resolve() != path.parent:
            return
        if os.path.isdir(path) and not path.is_symlink():
            path.rename(backup_name(path))
        elif not (state and before and state[2] == before[2] and path.stat().st_nlink == 1):
            path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        shutil.copyfile(self.copy_of(path), path)
        with contextlib.suppress(PermissionError):  # it may be another user's
            path.chmod(self[path].mode)


def state_of(path: Path) -> State:
    """Any write, and any replacement, changes a file's ctime. A link is no file."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((found := path.lstat()).st_mode) and os.access(path, os.R_OK):
            return found.st_ctime_ns, found.st_size, found.st_ino
    return None
