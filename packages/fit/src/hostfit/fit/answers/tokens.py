"""Splits a line into *tokens*, which are numbers, measures, words and signs, and compares those."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..running.units import DECIMAL, number_in
from .measures import MARK, MEASURE, Circumstances, Measure

_NUMBER = rf"(?<![\w.])[-+]?{DECIMAL}(?![\d_]|\.\d|(?<=\d)[^\W\d]+\d)"
# However its digits fall, a UUID, a hash or a moment is one token.
_ID = r"(?<![\w.])(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d*[a-f])[\da-f]{8,})(?!\w)"
_MOMENT = re.compile(r"(\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)?)")
_TOKEN = re.compile(rf"{MARK}\w+~\S+|{_ID}|{_NUMBER}|\w+|\S")
_FIGURE = re.compile(rf"{MARK}(?:\w+~\S+)?|{_MOMENT.pattern}|{_ID}|[-+]?{DECIMAL}")
_IS_NUMBER = re.compile(rf"[-+]?{DECIMAL}")
_NOT_FINITE = re.compile(r"(?i)\b(?:nan|inf|infinity|(?<!/)null)\b")  # JSON has no nan

# What is only drawn: a table's rule, and the bar beside a number.
_RULE = re.compile(r"(?<![^\W_])([-=_~*─━═])\1{2,}(?![^\W_])")
BAR = re.compile(r"[▀-▟■∎━╸╺]+|(?<=[\s|])(?:#|[#*=+]{2,}|(?<=\|)[*=+])>?(?=\s*[|\]]|$)")
_LEAST_VECTOR, _SMALL_ENTRY = 3, 0.1


@lru_cache(maxsize=1 << 12)
def tokens_of(line: str, *, is_literal: bool = False) -> tuple[str, ...]:
    """A literal line has no measures, and what it draws counts."""
    if is_literal:
        return (*_TOKEN.findall(line),)
    line = _RULE.sub(" ─ ", line)
    if re.search(r"\d", line):
        line = BAR.sub(" ", line)
    tokens: list[str] = []
    for at, piece in enumerate(_MOMENT.split(line)):
        tokens += [piece] if at % 2 else _TOKEN.findall(MEASURE.sub(_marked, piece))
    return (*tokens,)


def _marked(found: re.Match[str]) -> str:
    return f"{found['label'] or ''} {Measure.found(found).token} "


def shape_of(line: str) -> str:
    """Return what lines share that differ only in their figures."""
    return "".join(_FIGURE.sub("#", " ".join(tokens_of(line))).split())


def is_number(token: str) -> bool:
    return bool(_IS_NUMBER.fullmatch(token))


def is_measure(token: str) -> bool:
    return len(token) > 1 and token[0] == MARK and token.count("~") == 2


def not_finite_in(text: str) -> list[str]:
    return _NOT_FINITE.findall(text)


@dataclass(frozen=True)
class Tolerance:
    given: float | None = None  # by the user
    drift: float = 0  # more, for numbers with a fraction
    circumstances: Circumstances | None = None  # without them, a measure is like any number

    DEFAULT = 1e-4

    @property
    def relative(self) -> float:
        return max(self.DEFAULT, self.drift) if self.given is None else self.given

    def allows(self, tokens: Sequence[str], at: int, other: str) -> bool:
        """Tell whether `other` may stand for one of a line's tokens."""
        token = tokens[at]
        if token != other and is_measure(token) and is_measure(other):
            return self._allows_measure(Measure.of(token), Measure.of(other))
        if token == other or not (is_number(token) and is_number(other)):
            return token == other
        a, b, relative = float(token), float(other), self.relative
        # A whole number is a count or a label, and no rounding changes that.
        is_whole = all(each.lstrip("+-").isdecimal() for each in (token, other))
        if (is_whole and not self.given) or not math.isfinite(a - b):
            return token.lstrip("+") == other.lstrip("+") or a == b == 0
        # In "1." and "1e3" no digit was rounded away: those are whole numbers too.
        steps = [number_in(each)[1] for each in (token, other) if re.search(r"\.\d", each)]
        error = abs(a - b)
        if steps and relative >= self.DEFAULT and error <= 1.001 * min(steps):
            return True
        return error <= relative * max(abs(a), abs(b)) or error <= relative * _floor(tokens, at)

    def _allows_measure(self, usual: Measure, other: Measure) -> bool:
        if usual.kind == other.kind and math.isclose(
            usual.value, other.value, rel_tol=self.relative
        ):
            return True
        return bool(self.circumstances and self.circumstances.explain(usual, other))


def _floor(tokens: Sequence[str], at: int) -> float:
    """Rounding moves an entry of a vector that is near zero as much as it moves its neighbours."""
    vector = []
    for side in (tokens[at : at + 40], tokens[max(0, at - 40) : at][::-1]):
        for token in side:
            if not is_number(token) and token not in ",;[]":
                break
            if "." in token:
                vector.append(abs(float(token)))
    return _SMALL_ENTRY * statistics.median(vector) if len(vector) >= _LEAST_VECTOR else 0
