"""What the comments above a logic file say of its speeds. They stay with it wherever it goes."""

import re
from dataclasses import replace
from pathlib import Path

from .files import Logic

MADE_UP = "These speeds are made up, and describe no real GPU."

IN_GFLOPS = "# The speeds are in GFLOPS.\n"
IN_PERCENT = "# The speeds are in percent of peak.\n"  # only where the sizes leave a doubt

_HEAD_BYTES = 1024
_MEASURED = re.compile(r"(?m)^# Measured at (\d+) MHz(?: on (\d+) compute units)?\.$")


def comment(sclk: float | None, compute_units: int | None) -> str:
    units = f" on {compute_units} compute units" if compute_units else ""
    return (f"# Measured at {sclk:.0f} MHz{units}.\n" if sclk else "") + IN_GFLOPS


def clock_of(logic: Logic) -> tuple[float, int | None] | None:
    """Return the clock in MHz, and the compute units."""
    match = _MEASURED.search(logic.head)
    return match and (float(match[1]), int(match[2]) if match[2] else None)


def is_made_up(logic: Logic) -> bool:
    return MADE_UP in logic.head


def is_made_up_file(path: Path) -> bool:
    with path.open("rb") as file:
        return MADE_UP.encode() in file.read(_HEAD_BYTES)


def marked_as_made_up(logic: Logic) -> Logic:
    return logic if is_made_up(logic) else replace(logic, head=f"# {MADE_UP}\n{logic.head}")
