"""Judges a load generator's report by its counts of errors, and by the size of a response."""

from collections.abc import Sequence

from ..running.load_reports import LoadReport

_SPARE_SHARE = 0.01  # of the requests may be lost, beyond twice what default runs lose
_SIZE_RATIO = 1.25  # other digits make a response a little longer or shorter


class Loads:
    def __init__(self, first: Sequence[LoadReport]) -> None:
        self._defaults = [[each] for each in first]  # a load may run several generators

    @property
    def tools(self) -> list[str]:
        return [*dict.fromkeys(each[0].tool for each in self._defaults)]

    def learn(self, reports: Sequence[LoadReport]) -> str | None:
        change = self.change_in(reports)
        for known, report in zip(self._defaults, reports, strict=False):
            known.append(report)
        return change

    def change_in(self, reports: Sequence[LoadReport]) -> str | None:
        if len(reports) < len(self._defaults):
            return f"{self._defaults[len(reports)][0].tool} printed no report"
        changes = map(_change, self._defaults, reports)
        return next(filter(None, changes), None)


def failures_in(report: LoadReport) -> str:
    failed = report.refused + report.lost
    return f"{report.tool} counted {failed} errors in {report.requests} requests"


def _change(defaults: Sequence[LoadReport], report: LoadReport) -> str | None:
    def shares(each: LoadReport) -> tuple[float, float]:
        return each.refused / max(each.requests, 1), each.lost / max(each.requests, 1)

    most_refused, most_lost = map(max, zip(*map(shares, defaults), strict=True))
    refused, lost = shares(report)
    may_refuse = most_refused and min(2 * most_refused, (1 + most_refused) / 2) + _SPARE_SHARE
    if refused > may_refuse or lost > 2 * most_lost + _SPARE_SHARE or not report.requests:
        return failures_in(report)
    if new := report.statuses.difference(*(each.statuses for each in defaults)):
        return f"{report.tool} got responses with the status {min(new)}"
    if report.uneven > _SPARE_SHARE * report.requests and not any(e.uneven for e in defaults):
        return f"{report.tool} got {report.uneven} responses of another length, or empty ones"
    sizes = [each.bytes_each for each in defaults if each.bytes_each is not None]
    size = report.bytes_each or 0
    if sizes and not min(sizes) / _SIZE_RATIO <= size <= max(sizes) * _SIZE_RATIO:
        return f"a response had {size:.0f} bytes in place of {sizes[0]:.0f}"
    return None
