"""The logs of a pipeline. They hold commands and their output, so only the user can read them."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from hostfit.datafiles import Receipts, private_file, private_folder

from .workfolder import WorkFolder


class Logs:
    """Their folder may be the user's, and hold other logs of the same names."""

    def __init__(self, work: WorkFolder, folder: Path | None) -> None:
        self.folder = (folder or work.path / "logs").resolve()
        self._work, self._is_usual = work, self.folder == work.path / "logs"
        self._receipts = Receipts(work.receipts.folder / "logs")

    def find(self, name: str) -> Path | None:
        path = self._receipts.place_for(self.folder / f"{name}.log")
        return path if path.exists() else None

    @contextlib.contextmanager
    def writing(self, name: str, notice: Callable[[str], None]) -> Iterator[Path]:
        """Give a log to replace, or to add to."""
        wanted = self.folder / f"{name}.log"
        for folder in (self.folder, wanted.parent):
            if not folder.exists():
                private_folder(folder)
        with self._receipts.writing(wanted, notice) as path:
            yield private_file(path)

    def adopt_released(self) -> None:
        """Take over the logs of releases up to 0.2.0, which anyone could read."""
        if self._receipts.folder.exists():
            return
        for stage in self._work.stages():
            log, record = self.folder / f"{stage}.log", self._work.record(stage)
            if not record or log.is_symlink() or not log.is_file():
                continue
            ending = f"{record.summary}\n".encode(errors="backslashreplace")
            is_whole = record.finished and log.read_bytes().endswith(ending)
            if is_whole and log.stat().st_mtime <= self._work.record_path(stage).stat().st_mtime:
                self._receipts.note(private_file(log))
            elif is_whole or self._is_usual:
                self._receipts.adopt(private_file(log))
            # Each of Tensile's own logs, in a folder named after the stage, starts with a command.
            for part in self.folder.glob(f"{stage}/*.log"):
                if part.is_file() and b"Tensile/bin/Tensile" in _first_line(part):
                    self._receipts.adopt(private_file(part))
        self._receipts.folder.mkdir(parents=True, exist_ok=True)


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(1 << 16)
