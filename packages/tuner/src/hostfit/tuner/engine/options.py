"""What the file of a target that times kernels, and its user, can choose."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..errors import UsageError
from ..policy import Policy
from ..targets import Target


@dataclass(frozen=True)
class EngineTarget(Target):
    workload: str  # tuned when the user names none

    ALL_STAGES: ClassVar[tuple[str, ...]] = ("search", "merge", "build", "verify", "benchmark")


@dataclass(frozen=True)
class EngineOptions:
    """The options of `tune.library`, under the same names."""

    shapes: Path | None = None
    budget: float | None = None
    policy: Policy | None = None
    cluster: str | None = None
    shard: str | None = None
    logic: Path | None = None

    def __post_init__(self) -> None:
        if self.budget is not None and self.budget <= 0:
            raise UsageError(f"--budget must be positive, and {self.budget:g} is not")
        if self.logic and (self.budget or self.cluster or self.shard):
            raise UsageError("--logic replaces the search, so drop --budget, --cluster and --shard")
        if not 1 <= self.part[0] <= self.part[1]:
            raise UsageError(f"--shard is {self.shard!r}. Write I/N, with I from 1 to N: 2/8")

    @property
    def part(self) -> tuple[int, int]:
        match = re.fullmatch(r" *([0-9]{1,9}) */ *([0-9]{1,9}) *", self.shard or "1/1")
        return (int(match[1]), int(match[2])) if match else (0, 0)
