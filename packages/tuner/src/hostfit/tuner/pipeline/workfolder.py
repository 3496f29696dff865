"""The folder in which a pipeline runs: its lock, its stage records, and its outputs.

A stage writes into a private folder. Only when it has finished are its files moved into place, one
atomic rename each, and only after that is it recorded as finished. The record lists the files with
their digests, which tells hostfit's own files from anyone else's. What a stage keeps while it runs
has receipts instead. Anyone else's file that is in the way is moved into `set-aside/`.
"""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hostfit.buildcfg import Problem
from hostfit.datafiles import Receipts, file_digests, lock, write_text

from ..errors import TunerError
from .backends import BACKENDS

FORMAT = 1
_ANOTHER_FOLDER = "Name another folder in --work."


@dataclass(frozen=True)
class Record:
    """What is known of a stage's last run."""

    finished: bool = False
    machine: str = ""  # the fingerprint of the machine that ran it
    inputs: Mapping[str, str] = field(default_factory=dict)  # name to digest
    files: Mapping[str, str] = field(default_factory=dict)  # path in the work folder to digest
    summary: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)


class WorkFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / ".hostfit"
        self.receipts = Receipts(self._state / "receipts")

    @contextlib.contextmanager
    def locked(self, notice: Callable[[str], None]) -> Iterator[None]:
        with lock(self._state / "lock", self.path, notice):
            shutil.rmtree(self._state / "scratch", ignore_errors=True)  # left by a killed run
            yield

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Give an empty folder. Its name is new, so a killed run's children cannot reach it."""
        parent = self._state / "scratch"
        parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def stages(self) -> list[str]:
        """Return those that have ever started here."""
        return sorted(path.stem for path in self._state.glob("*.json"))

    def record_path(self, stage: str) -> Path:
        return self._state / f"{stage}.json"

    def record(self, stage: str) -> Record | None:
        path = self.record_path(stage)
        try:
            data = json.loads(path.read_bytes())
            if data.pop("format") > FORMAT:
                raise TunerError(f"{path} was written by a newer hostfit. Upgrade hostfit.")
            return Record(**data)
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            return Record()  # damaged, so it does not count as finished

    def save(self, stage: str, record: Record) -> None:
        text = json.dumps({"format": FORMAT, **asdict(record)}, indent=1)
        write_text(self.record_path(stage), text)

    def contents(self, outputs: Iterable[str]) -> dict[str, str]:
        """Return the digest of each file in these output folders."""
        return {
            f"{output}/{name}": content
            for output in outputs
            for name, content in file_digests(self.path / output).items()
        }

    def has_filled(self, stage: str) -> bool:
        """Tell whether a stage has put files here. One that did not finish may have."""
        record = self.record(stage)
        return bool(record and (record.files or not record.finished))

    def problems(self, backend: str, outputs: Mapping[str, Iterable[str]]) -> list[Problem]:
        """Say which of these stages' output folders are in use for something else.

        A project may well have a `configs` of its own, which must stay where it is. The folders
        under `library` are not refused: users put logic there, and so did Tensile's own script.
        """
        unfilled = (
            name for stage in outputs if not self.has_filled(stage) for name in outputs[stage]
        )
        causes = [
            f"{self.path / name} is not hostfit's, and a stage would fill that folder."
            for name in unfilled
            if "/" not in name and _holds_something(self.path / name)
        ]
        merged = (self.record("merge") or Record()).files
        causes += [
            f"{self.path} holds the tuned kernels of the target {other}, which would be replaced."
            for other in BACKENDS
            if other != backend and (name := f"library/merge/{other}.yaml") in merged
            if (self.path / name).exists()
        ]
        return [Problem(cause, _ANOTHER_FOLDER) for cause in causes]

    def publish(
        self,
        staged: Path,
        outputs: Collection[str],
        owned: Mapping[str, str],
        notice: Callable[[str], None],
    ) -> dict[str, str]:
        """Make the output folders hold what `staged` holds, and return their new contents.

        A file that hostfit did not write, or that has been edited since, is set aside. So is a
        link to a folder, as writing through it would change the files that it leads to.
        """
        old, new = self.contents(outputs), file_digests(staged)
        foreign = [name for name in old if old[name] not in (owned.get(name), new.get(name))]
        paths = (path for output in outputs for path in _leaves(self.path / output))
        links = [path for path in paths if path.is_symlink() and not path.is_file()]
        self._set_aside([*(self.path / name for name in foreign), *links], notice)
        for name in old.keys() - new.keys():
            (self.path / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs((self.path / name).parent)
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if (self.path / name).is_symlink():  # or a move across file systems would follow it
                (self.path / name).unlink()
            shutil.move(staged / name, self.path / name)
        return new

    def replace(self, folder: Path, new: Path | None, notice: Callable[[str], None]) -> None:
        """Put `new`, or nothing, in the place of a folder that a stage fills while it runs."""
        paths = [folder] if folder.is_symlink() else _leaves(folder)
        self._set_aside([path for path in paths if not self.receipts.is_untouched(path)], notice)
        shutil.rmtree(folder, ignore_errors=True)
        if new:
            folder.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(new, folder)
            for path in _leaves(folder):
                self.receipts.note(path)

    def _set_aside(self, paths: Sequence[Path], notice: Callable[[str], None]) -> None:
        if not paths:
            return
        places = (self.path / "set-aside" / str(number) for number in itertools.count(1))
        aside = next(place for place in places if not os.path.lexists(place))
        names = [path.relative_to(self.path).as_posix() for path in paths]
        for name, path in zip(names, paths, strict=True):
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_file():  # or a link to one, which may be replaced next
                shutil.copy2(path, aside / name)
            elif path.is_symlink():  # a relative one would lead elsewhere from there
                (aside / name).symlink_to(os.path.realpath(path))
        for path in paths:
            path.unlink()
        notice(f"hostfit did not write {', '.join(names[:3])} as found; kept in {aside}.")


def _leaves(folder: Path) -> list[Path]:
    """Return all that is under a folder but its folders. Links are not followed."""
    paths = (Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files)
    return sorted(path for path in paths if path.is_symlink() or not path.is_dir())


def _holds_something(path: Path) -> bool:
    return bool(_leaves(path)) if path.is_dir() else os.path.lexists(path)
