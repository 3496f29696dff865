"""What a step on logic files finds, and would write. All is worked out before any is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

Facts = dict[str, Any]


class Writable(Protocol):
    def write(self, path: Path) -> None: ...


@dataclass(frozen=True)
class Plan:
    files: Mapping[Path, Writable]
    facts: Sequence[Facts]  # of each file, in the same order

    def write(self) -> None:
        for path, logic in self.files.items():
            logic.write(path)


@dataclass(frozen=True)
class Change:
    """How one size differs between two logic files."""

    size: tuple[int, ...] | str
    change: str  # added, removed, faster, slower, or kernel if only that differs
    old_speed: float | None
    new_speed: float | None
    parameters: tuple[str, ...] = ()  # those of the kernel that differ

    @classmethod
    def between(
        cls, size: tuple[int, ...] | str, speeds: Sequence[float], *kernels: Mapping[str, object]
    ) -> "Change":
        """The speeds and the kernels are the old one, then the new."""
        (old, new), (before, after) = speeds, kernels
        keys = sorted(str(key) for key in {*before, *after} if before.get(key) != after.get(key))
        kind = "faster" if new > old else "slower" if new < old else "kernel"
        return cls(size, kind, old, new, tuple(keys))
