"""What a step on logic files finds, and would write. All is worked out before any is written."""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from hostfit.datafiles import backup_name

from ..errors import UsageError

Facts = dict[str, Any]

_HEAD_LETTERS = 64 << 10
_FINGERPRINT_KEY = re.compile(r"""(?m)^[^#\n]*\bfingerprint["']? *:""")


class Writable(Protocol):
    def write(self, path: Path) -> None: ...


@dataclass(frozen=True)
class PendingWrites:
    files: Mapping[Path, Writable]
    facts: Sequence[Facts]  # of each file, in the same order
    warnings: Sequence[str] = ()
    backups: Mapping[Path, Path] = field(default_factory=dict)  # for the files that are in the way

    def __post_init__(self) -> None:
        for path in self.files:
            if path.suffix.lower() not in (".yaml", ".yml"):
                _refuse_other_content(path)

    def sparing_others(self, out: Path, *sources: Path) -> "PendingWrites":
        """In a folder `out`, hostfit chooses the names, and another file may have one of them.

        `sources` were read to make the files, so replacing those is an update in place.
        """
        named = {each.resolve() for each in (out, *sources)}
        is_in_place = out.resolve() in (each.resolve() for each in sources)
        backups = {}
        for path, logic in self.files.items():
            if path.is_file() and path.resolve() not in named:
                _refuse_other_content(path)
                if not is_in_place and path.read_bytes() != _content(logic):
                    backups[path] = backup_name(path)
        notes = (
            f"{path} holds other logic. Its backup is {n.name}." for path, n in backups.items()
        )
        return replace(self, warnings=[*self.warnings, *notes], backups=backups)

    def write(self) -> None:
        for path, backup in self.backups.items():
            shutil.copy2(path, backup)
        for path, logic in self.files.items():
            logic.write(path)


@dataclass(frozen=True)
class RowChange:
    """How one size differs between two logic files."""

    size: tuple[int, ...] | str
    change: str  # added, removed, faster, slower, or kernel if only that differs
    old_speed: float | None
    new_speed: float | None
    parameters: tuple[str, ...] = ()  # those of the kernel that differ

    @classmethod
    def between(
        cls, size: tuple[int, ...] | str, speeds: Sequence[float], *kernels: Mapping[str, object]
    ) -> "RowChange":
        """The speeds and the kernels are the old one, then the new."""
        (old, new), (before, after) = speeds, kernels
        keys = sorted(str(key) for key in {*before, *after} if before.get(key) != after.get(key))
        kind = "faster" if new > old else "slower" if new < old else "kernel"
        return cls(size, kind, old, new, tuple(keys))


def is_engines_logic(path: Path) -> bool:
    """Tell the logic of host and cuda, which names a machine, from Tensile's."""
    head = _head(path)
    return "fingerprint" in head and bool(_FINGERPRINT_KEY.search(head))


def _refuse_other_content(path: Path) -> None:
    head = _head(path)
    if head.strip() and "DataType" not in head and not _FINGERPRINT_KEY.search(head):
        raise UsageError(f"{path} is not a logic file, so it is not replaced. Name another.")


def _content(logic: Writable) -> bytes:
    with tempfile.TemporaryDirectory(prefix="hostfit-") as folder:
        logic.write(path := Path(folder, "logic.yaml"))
        return path.read_bytes()


def _head(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_LETTERS)
