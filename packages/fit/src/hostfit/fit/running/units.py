"""Reads a printed time, rate or amount of memory together with its unit."""

import re
from typing import NamedTuple

DECIMAL = r"(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?"
GROUPED = rf"(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d*)?|{DECIMAL})"

_TIMES = {
    "ns|nsecs?|nanoseconds?": 1e-9,
    "[uµμ]s|usecs?|microseconds?": 1e-6,
    "ms|msecs?|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "m|mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
}
TIME = "|".join(_TIMES)
_LARGE, _SMALL = "|".join([*_TIMES][-2:]), "|".join([*_TIMES][-3:-1])
# As in 1:02:03, 2m3.5s, or 1 h 50 min.
CLOCK = (
    r"\d+(?::\d\d){1,2}(?:\.\d+)?"
    rf"|(?:\d+ ?(?:{_LARGE}) ?){{1,2}}\d+(?:\.\d+)? ?(?:{_SMALL})\b"
)
BYTES = r"[kmgt]i?b|bytes?"
_PREFIXES = "kmgt"


class Unit(NamedTuple):
    """One of it is `scale` times `of`. Its power is 1 for seconds each, and -1 for a rate."""

    of: str  # what is counted, or "B"; empty for a plain time
    scale: float
    power: int = 0

    def factor_to(self, other: "Unit") -> float | None:
        return self.scale / other.scale if self[::2] == other[::2] else None


def unit_named(text: str) -> Unit | None:
    """Return None for a word that is no unit which hostfit knows."""
    above, is_ratio, below = text.replace(" per ", "/").partition("/")
    if is_ratio and (seconds := _seconds_in(below)):
        counted = _amount(above)
        return Unit(counted.of, counted.scale / seconds, -1)
    if seconds := _seconds_in(above):
        return Unit(_amount(below).of, seconds, 1)
    amount = _amount(text)
    if re.fullmatch(r"(?i)fps|[qrt]ps|flops", amount.of):
        return amount._replace(power=-1)
    return amount if amount.scale > 1 or amount.of == "B" else None


def _seconds_in(text: str) -> float | None:
    # A capital M is a million.
    found = (each for names, each in _TIMES.items() if re.fullmatch(names, text, re.IGNORECASE))
    return None if text == "M" else next(found, None)


def _amount(text: str) -> Unit:
    if found := re.fullmatch(r"(?i)([kmgt]?)i?b(?:ytes?)?", text):
        return Unit("B", 1024 ** (_PREFIXES.index(found[1].lower()) + 1) if found[1] else 1)
    if found := re.fullmatch(r"([kKMGT])((?i:flops?|ops?)|)", text):
        return Unit(found[2].lower(), 1000 ** (_PREFIXES.index(found[1].lower()) + 1))
    if found := re.fullmatch(r"([kKMGT]) (\w+)", text):
        return Unit(found[2].lower(), _amount(found[1]).scale)
    return Unit(text.lower(), 1)


def number_in(text: str) -> tuple[float, float]:
    """Return a number, or the seconds of a clock's reading, and what its last digit is worth."""
    parts = re.findall(rf"({DECIMAL}) ?([^\W\d]*)", text.replace(",", ""))[::-1]
    scales = [_seconds_in(unit.lower()) or 60**at for at, (_, unit) in enumerate(parts)]
    digits, _, exponent = parts[0][0].lower().partition("e")
    step = float(f"1e{int(exponent[:6] or 0) - len(digits.partition('.')[2])}")
    value = sum(float(each) * scale for (each, _), scale in zip(parts, scales, strict=True))
    return value, step * scales[0]


def converted(value: float, unit: str, wanted: str) -> float | None:
    """Return a value in another unit, or None if it is not known how."""
    if unit == wanted:
        return value
    ours, theirs = (unit_named(each) if each else Unit("", 1) for each in (unit, wanted))
    if not ours or not theirs:
        return None
    if ours.of == theirs.of and ours.power == -theirs.power != 0:  # as from s/it to it/s
        return 1 / (value * ours.scale * theirs.scale)
    factor = ours.factor_to(theirs)
    return factor and value * factor
