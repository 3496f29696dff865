"""A *measure* is a number that looks like a time, a rate, some memory or a count of threads.

Its words do not excuse it: a bond has a duration too. It may change only as the run itself did.
"""

import math
import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from ..running.units import BYTES, CLOCK, GROUPED, TIME, number_in, unit_named

MARK = "\ue000"  # starts a measure's token, and alone stands for the metric; no real text has it

_TIME_LABELS = (
    r"(?:run|wall|cpu)?time|timing|elapsed|took|seconds?|secs?|ms|latency|duration"
    r"|p50|p9[059]9?|eta|wall"
)
_RATE_LABELS = r"throughput|fps|[qrt]ps|[gt]flops|(?:/|per[ _])(?:s|sec|second)"
_UNITS = (
    rf"[a-z]*(?:/| per )(?:s|sec|second)|(?:{TIME})(?:/[a-z]+)?|fps|[qrt]ps|[gt]flops|{BYTES}"
    r"|threads?"
)
MEASURE = re.compile(
    rf"(?P<label>(?:(?<![a-z])|(?=/))(?:(?P<time>{_TIME_LABELS})|(?P<rate>{_RATE_LABELS})"
    r"|(?P<memory>memory|rss)|(?P<threads>threads))(?P<suffix>_m?s| \(m?s\))?[\"']?[:= \t]+)?"
    rf"(?<![\w.:])(?:(?P<clock>{CLOCK})(?![\d:])|(?P<number>{GROUPED})(?![\d:]|\.\d)"
    # In "answer 42 seconds 1.5", the unit is the next number's label.
    rf"(?:(?P<unit>(?:{_UNITS})\b| (?:{_UNITS})\b(?![\"']?[:= ]+[\d.{MARK}]))|(?(label)|(?!))))",
    re.IGNORECASE,
)
ABOUT_TIME = re.compile(rf"(?i)(?<![a-z])(?:{_TIME_LABELS}|hist|histogram|buckets?|percentiles?)\b")

_MOST_POWER = 2.3  # one step of a run may gain this power of what the whole run does
_SHORTEST_HORIZON = 60  # seconds; some programs print the time of more than the run
_FINE = 0.2  # a timing in finer steps than this share of it moves in a slowed run


class Measure(NamedTuple):
    kind: str  # seconds, rate, bytes or threads
    value: float
    step: float  # what its last printed digit is worth

    @classmethod
    def found(cls, match: re.Match[str]) -> "Measure":
        value, step = number_in(match["clock"] or match["number"])
        if unit := unit_named((match["unit"] or "").strip()):
            kind, scale = ("bytes", "seconds", "rate")[unit.power], unit.scale
        elif match["clock"] or match["time"]:
            is_in_ms = not match["clock"] and re.search("(?i)ms|^p|^lat", match["label"])
            kind, scale = "seconds", 1e-3 if is_in_ms else 1
        else:
            kind, scale = "rate" if match["rate"] else "bytes" if match["memory"] else "threads", 1
        return cls(kind, value * scale, step * scale)

    @classmethod
    def of(cls, token: str) -> "Measure":
        kind, value, step = token[1:].split("~")
        return cls(kind, float(value), float(step))

    @property
    def token(self) -> str:
        return f"{MARK}{self.kind}~{self.value!r}~{self.step!r}"

    def cost_range(self) -> tuple[float, float]:
        """Return the least and most seconds that it stands for. A rate's are those of one item."""
        low, high = max(self.value - self.step, 1e-300), max(self.value + self.step, 1e-300)
        return (1 / high, 1 / low) if self.kind == "rate" else (low, high)


@dataclass(frozen=True)
class Circumstances:
    """How a run differed from the default in what a measure may be about."""

    gain: float = 1
    seconds: float = 0  # the longer of the two runs, or of their metrics
    peak_bytes: int = 0
    is_clock_tested: bool = False  # a default run was slowed, and any fine timing changed then

    def explain(self, usual: Measure, other: Measure) -> bool:
        kinds, most = {usual.kind, other.kind}, max(usual.value, other.value)
        if kinds == {"threads"}:
            return most <= 2 * (os.cpu_count() or 1)
        if kinds == {"bytes"}:  # a program's own peak, and not the size of a file
            least = min(usual.value, other.value)
            return self.peak_bytes / 4 <= least and most <= 2 * self.peak_bytes
        if not kinds <= {"seconds", "rate"} or not math.isfinite(most):
            return False
        if usual.kind == "seconds" and usual.value > max(2 * self.seconds, _SHORTEST_HORIZON):
            return False
        if self.is_clock_tested and usual.step < _FINE * usual.value:
            return False
        (low, high), (other_low, other_high) = usual.cost_range(), other.cost_range()
        least_gain, most_gain = sorted([1, min(self.gain, 1e9) ** _MOST_POWER])
        return low / other_high <= most_gain and high / other_low >= least_gain
