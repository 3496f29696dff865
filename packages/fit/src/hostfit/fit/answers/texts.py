"""What one stream, or one text file, is expected to hold."""

import re
from collections.abc import Iterator, Sequence

from ..options import FitOptions
from ..running.load_reports import split_reports
from ..running.metric import reading_at
from ..running.runs import Printed
from .expected import Difference, Expected, Leeway, Lines
from .measures import MARK
from .tokens import not_finite_in

_SHOWN_CHARACTERS = 100
# tqdm's, with a total or without one, and any other that draws a share.
_PROGRESS_BAR = re.compile(
    r"^.{0,200}?(?:\d%\|[^|]*\| ?\S+|\d[\w.]* ?) \[[\d:]+(?:<[\d:?]+)?, [^\]]*\]"
    r"|^.{0,200}?\d ?% ?[\[|][#=>. ▀-▟━-]{5,}[\]|].*"
    r"|^.{0,200}?[\[|][#=>. ▀-▟━-]{5,}[\]|] *[\d.]+ ?%.*"
)


class Text:
    def __init__(self, first: Printed, options: FitOptions, *, allows_more: bool = False) -> None:
        """`allows_more` lets a run add lines, as a library may add warnings."""
        self._metric, self._answer = (
            re.compile(each, re.MULTILINE) if each else None
            for each in (options.metric, options.answer)
        )
        self._ends = [
            Expected(
                each, options.tolerance, is_literal=bool(self._answer), allows_more=allows_more
            )
            for each in self._sections(first)
        ]
        # It is None once default runs have differed there.
        self.middle: str | None = "" if self._answer or first.is_cut else first.middle

    def learn(self, default: Printed) -> str | None:
        """Take in another default run. If it differs in a new way, say how."""
        pairs = zip(self._ends, self._sections(default), strict=True)
        found = [_describe(each) for end, lines in pairs if (each := end.learn(lines))]
        if change := self._change_in_middle(default):
            self.middle = None
        return next(iter(found), change)

    def change_in(self, printed: Printed, leeway: Leeway) -> str | None:
        for end, lines in zip(self._ends, self._sections(printed), strict=True):
            if difference := end.difference(lines, leeway):
                return _describe(difference)
        return self._change_in_middle(printed)

    def checked(self) -> Iterator[tuple[str, int]]:
        """Yield each line that says something, with how many of its numbers must stay."""
        for end in self._ends:
            yield from end.checked()

    def _change_in_middle(self, printed: Printed) -> str | None:
        is_changed = self.middle and self.middle != printed.middle
        return "the middle of its long output differs" if is_changed else None

    def _sections(self, printed: Printed) -> list[Lines]:
        """Return its head and its tail. A tail is read from its end."""
        tail = [] if printed.is_cut else self._lines(printed.tail)
        head = Lines(self._lines(printed.head), printed.is_cut or bool(printed.tail))
        return [head, Lines(tail[::-1], is_open=True)]

    def _lines(self, text: str) -> Sequence[str]:
        if self._answer:
            captured = (each.groups("") or [each[0]] for each in self._answer.finditer(text))
            return [*filter(None, map(str.strip, "\n".join(map(" ".join, captured)).split("\n")))]
        text = split_reports(text)[0]
        if self._metric:
            text = _without_metric(self._metric, text)
        # A line that is drawn again and again keeps only its last state.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        return [*filter(None, map(_without_progress, lines))]


def _without_progress(line: str) -> str:
    """Of a bar, only a number that is not finite is left, as in `loss=nan`."""
    if "[" in line or "|" in line:
        line = _PROGRESS_BAR.sub(lambda bar: " ".join(not_finite_in(bar[0])), line)
    return line.strip()


def _without_metric(metric: re.Pattern[str], text: str) -> str:
    pieces, last = [], 0
    for found in metric.finditer(text):
        reading = reading_at(found)
        start, end = reading.span if reading else found.span(min(1, metric.groups))
        if last <= start < end:
            pieces += [text[last:start], MARK]
            last = end
    return "".join([*pieces, text[last:]])


def _describe(difference: Difference) -> str:
    expected, found = difference.expected, difference.found
    if expected is None:
        return f"it also printed {shown(found or '')!r}"
    if found is None:
        return f"it did not print {shown(expected)!r}"
    pairs = enumerate(zip(expected, found, strict=False))
    same = next((at for at, (a, b) in pairs if a != b), min(len(expected), len(found)))
    start = same - _SHOWN_CHARACTERS // 4 if same > _SHOWN_CHARACTERS * 3 // 4 else 0
    return f"{shown(expected, start)!r} became {shown(found, start)!r}"


def shown(line: str, start: int = 0) -> str:
    end = start + _SHOWN_CHARACTERS
    before, after = "..." if start else "", "..." if len(line) > end else ""
    return before + line[start:end].replace(MARK, "*") + after
