"""Reads the *report* of a load generator: wrk, ab or hey. It has figures, and is no answer."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .units import GROUPED, unit_named

RATE = r"Requests(?:/sec| per second):\s+([\d.]+)"  # the metric, unless the user names another


class LoadReport(NamedTuple):
    tool: str
    requests: int  # all that were tried
    refused: int  # responses with an error's status
    lost: int  # requests that got no response
    bytes_each: float | None = None  # of a response
    statuses: frozenset[str] = frozenset()
    uneven: int = 0  # responses whose length is not the first one's


def _sum(pattern: str, text: str) -> int:
    return sum(int(each or 0) for found in re.finditer(pattern, text) for each in found.groups())


def _wrk(text: str) -> LoadReport:
    done, lost = (
        _sum(r"(\d+) requests in", text),
        _sum(r"Socket errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)", text),
    )
    read = re.search(rf"({GROUPED})(\w+) read", text)
    unit = read and unit_named(read[2])
    each = float(read[1]) * unit.scale / done if read and unit and done else None
    return LoadReport(
        "wrk", done + lost, _sum(r"Non-2xx or 3xx responses: (\d+)", text), lost, each
    )


def _ab(text: str) -> LoadReport:
    """To ab, a connection that is closed without a response is only one of another length."""
    done = _sum(r"Complete requests:\s+(\d+)", text)
    lost = _sum(r"Connect: (\d+), Receive: (\d+), Length: \d+, Exceptions: (\d+)", text)
    each = _sum(r"HTML transferred:\s+(\d+)", text) / done if done else None
    refused, uneven = _sum(r"Non-2xx responses:\s+(\d+)", text), _sum(r", Length: (\d+)", text)
    return LoadReport("ab", done, refused, lost, each, uneven=uneven)


def _hey(text: str) -> LoadReport:
    counts = {code: int(n) for code, n in re.findall(r"\[(\d+)\]\s+(\d+) responses", text)}
    lost = _sum(r"(?m)^\s*\[(\d+)\]", text.partition("Error distribution:")[2])
    refused = sum(n for code, n in counts.items() if code >= "400")
    each = _sum(r"Size/request:\s+(\d+)", text) or None
    good = frozenset(code for code in counts if code < "400")
    return LoadReport("hey", sum(counts.values()) + lost, refused, lost, each, good)


# Each report from its first line to its last. No part may be longer than some hundred lines.
_LINES = r"(?:.*\n){0,300}?"
_INDENTED = r"(?:[ \t].*(?:\n|\Z)|\n)*"
_LAYOUTS: dict[str, Callable[[str], LoadReport]] = {
    rf"Running \w+ test @ {_LINES}Requests/sec:.*(?:\nTransfer/sec:.*)?": _wrk,
    rf"(?:This is ApacheBench|Server Software:){_LINES}Requests per second:{_LINES}"
    rf"Transfer rate:.*\n?(?:(?:[ \t].*|Connection Times.*|(?:Connect|Processing|Waiting|Total):.*"
    r"|Percentage of the requests.*|(?:WARNING|ERROR): The median and mean.*|)(?:\n|\Z))*": _ab,
    rf"^Summary:\n  Total:{_LINES}Status code distribution:\n{_INDENTED}"
    rf"(?:Error distribution:\n{_INDENTED})?": _hey,
}
_PROGRESS = r"^(?:Completed|Finished) \d+ requests\n"  # ab's, on standard error


def split_reports(text: str) -> tuple[str, list[LoadReport]]:
    """Return a text without its reports, and those."""
    reports = []
    for layout, read in _LAYOUTS.items():
        reports += [read(each[0]) for each in re.finditer(layout, text, re.MULTILINE)]
        text = re.sub(layout, "", text, flags=re.MULTILINE)
    return re.sub(_PROGRESS, "", text, flags=re.MULTILINE), reports
