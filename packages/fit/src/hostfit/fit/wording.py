"""The sentences about a result that the terminal and the report share."""

import re
from collections.abc import Mapping
from typing import Any

from hostfit.datafiles import counted

# By their keys in a picture of the time. Only the last two are beyond hostfit's levers.
ACTIVITIES = {
    "imports": "Python's imports",
    "products": "matrix products",
    "allocating": "allocating memory",
    "page_faults": "page faults",
    "other": "other computing",
    "waiting": "waiting",
}


def metric_name(metric: str | None, options: Mapping[str, Any] | None) -> str:
    """Return the words of a metric's pattern, such as `seconds` for `seconds (\\S+)`."""
    if not metric:
        return "the load's wall time" if options and options.get("load") else "wall time"
    words = re.sub(r"\(.*\)|\[.*?\]|\{.*?\}|\\[A-Za-z]|[\\^$*+?:=.]", " ", metric).split()
    return " ".join(words) or metric


def gain(speedup: float, interval: list[float] | None) -> str:
    """A result from 0.1.0 has no interval."""
    ends = " to ".join(f"{each:.2f}" for each in interval or ())
    return f"{speedup:.2f} times as fast" + (f" (95% interval: {ends})" if ends else "")


def no_gain(is_cut_short: bool, candidates: list[Mapping[str, Any]]) -> str:
    if is_cut_short:
        return (
            "No gain was proved within the time limit, so the default is kept. "
            "The same command goes on from the stored runs."
        )
    if all(each["left_out"] for each in candidates):
        return "No change could matter, so the default is kept. --thorough tries them even so."
    return (
        "Nothing beat the noise, so the default is kept. On a quieter machine, or with a --metric "
        "that leaves start-up out, a small gain may show."
    )


def compared(facts: Mapping[str, Any]) -> str:
    """Say what the answers were checked by."""
    check = " Each run passed --check." if facts["check"] else ""
    if not facts["lines"]:
        advice = " So the answers are not checked. To check them, give --answer or --check."
        return f"There was nothing to compare in the output.{check or advice}"
    what = "that --answer captures" if facts["answer"] else "of output"
    numbers = "no numbers"
    if facts["numbers"]:
        numbers = f"{counted(facts['numbers'], 'number')}, to a tolerance of {facts['tolerance']:g}"
    return (
        f"Answers were compared on {counted(facts['lines'], 'line')} {what}, with {numbers}.{check}"
    )


def what_is_left(picture: Mapping[str, Any]) -> str:
    other, waiting = picture["shares"]["other"], picture["shares"]["waiting"]
    return (
        f"Of the time that is left, hostfit cannot speed up the {other:.0%} in other computing, "
        f"such as the program's own code, nor the {waiting:.0%} spent waiting."
    )
