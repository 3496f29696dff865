"""Reads the number that --metric captures, with the unit that stands in the capture or after it."""

import math
import re
from typing import NamedTuple

from .units import CLOCK, GROUPED, number_in, unit_named

_READING = re.compile(
    rf"\s*\+?(?:(?P<clock>{CLOCK})|(?P<number>{GROUPED})"
    r"(?:(?P<gap> ?)(?P<unit>[kKMGT] \w+/\w+|[^\W\d]+(?:/\w+)?))?)"
)


class Reading(NamedTuple):
    value: float
    unit: str
    span: tuple[int, int]  # of both in the text


def reading_at(found: re.Match[str]) -> Reading | None:
    start, end = found.span(min(1, found.re.groups))
    if start == end or not (read := _READING.match(found.string, start)):
        return None
    if read["clock"]:  # a capture of its first number alone would drop the rest
        value, unit, last = number_in(read["clock"])[0], "s", read.end()
    elif read.end("number") > end:  # the expression took fewer digits on purpose
        if not (read := _READING.fullmatch(found.string, start, end)):
            return None
        value, unit, last = number_in(read["number"])[0], "", end
    else:
        # A word after a space may as well be the next number's label.
        is_unit = read["unit"] and (not read["gap"] or unit_named(read["unit"]))
        value, unit = number_in(read["number"])[0], read["unit"] if is_unit else ""
        last = read.end() if is_unit else read.end("number")
    return Reading(value, unit, (start, last)) if 0 < value < math.inf else None
