"""A *lever* is one way to make a program faster. It offers parts, or says why it has none.

It takes part in a fit in three steps. It lists its parts before anything runs. From the evidence it
then says what each could gain at most. Last it makes ready those that are worth trying.
"""

import abc
import importlib.metadata
import math
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from hostfit.envinit import Part, Preset
from hostfit.hwinfo import Machine
from hostfit.tuner import TunerError

from ..answers.arithmetic import Arithmetic
from ..looking.evidence import Evidence
from ..measuring.experiment import Experiment
from ..options import FitOptions

ENTRY_POINTS = "hostfit.levers"
_MOST_SHARE = 0.99


@dataclass(frozen=True)
class Offer:
    parts: Sequence[Part] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # a reason for each name
    facts: Mapping[str, Any] = field(default_factory=dict)  # more keys for the result, as JSON
    files: Sequence[Path] = ()  # kept in the profile if one of the parts is
    advice: Sequence[str] = ()  # sentences that are shown with the result
    evidence: Evidence | None = None  # that shows more of the default than the first did


@dataclass(frozen=True)
class Prospect:
    """The most that a part could gain. By default that is unclear, and so it is tried."""

    at_most: float = math.inf
    reason: str = ""

    @classmethod
    def of_share(cls, share: float, doing: str) -> "Prospect":
        """For a part that can at best take away this share of the time."""
        reason = f"the command spends {share:.0%} of its time {doing}"
        return cls(1 / (1 - min(share, _MOST_SHARE)), reason)


@dataclass(frozen=True)
class Preparation:
    """What a lever may use to make its parts ready."""

    evidence: Evidence
    experiment: Experiment
    entered: Sequence[Part]  # by the levers before it
    work: Path  # this profile's
    cache: Path  # shared by all fits


@dataclass
class Lever(abc.ABC):
    options: FitOptions
    machine: Machine
    presets: Sequence[Preset]
    environ: Mapping[str, str]

    ORDER: ClassVar[int] = 50  # lower ones are asked, and applied, first

    @abc.abstractmethod
    def offer(self) -> Offer:
        """It never runs the command. Only its `parts` and `left_out` count."""

    def arithmetic(self, part: Part) -> Arithmetic:
        """Say what a part does to the program's numbers. It is asked again after `prepare`."""
        return Arithmetic.UNKNOWN

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        return Prospect()

    def prepare(self, parts: Sequence[Part], preparation: Preparation) -> Offer:
        """Return some of `parts`, under the same names. They are worth trying, and may be none."""
        return Offer(parts)


def _declared(entry: importlib.metadata.EntryPoint) -> type[Lever]:
    try:
        if not (isinstance(kind := entry.load(), type) and issubclass(kind, Lever)):
            raise TypeError("it is no subclass of Lever")
    except Exception as error:  # it is another package's code
        raise TunerError(
            f"the lever {entry.name} ({entry.value}) cannot be used: {error}. "
            "Mend or uninstall the package that declares it."
        ) from error
    return kind


def find_levers() -> list[type[Lever]]:
    """Return those in this folder, and those that installed packages declare."""
    found = [*map(_declared, importlib.metadata.entry_points(group=ENTRY_POINTS))]
    for each in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not each.name.startswith("_"):
            module = importlib.import_module(f"{__package__}.{each.name}")
            own = (
                m for m in vars(module).values() if getattr(m, "__module__", 0) == module.__name__
            )
            found += (kind for kind in own if isinstance(kind, type) and Lever in kind.__mro__[1:])
    return found
