"""A run's *answer* is what default runs print and write alike, or what --answer captures."""

import os
import re
import statistics
from typing import Any

from ..options import FitOptions
from ..running.runs import Run
from .arithmetic import Arithmetic
from .expected import Leeway
from .files import ExpectedFile
from .loads import Loads
from .measures import Circumstances
from .texts import Text, shown
from .tokens import Tolerance

_SHOWN_LINES, _MOST_NAMED = 3, 100
_SLOWER, _SHORTEST_SLOWED = 1.3, 1.0  # slowing a run of fewer seconds shows little


class Answers:
    def __init__(self, options: FitOptions, first: Run) -> None:
        self._options, self._defaults = options, [first.bare()]
        # Standard output, standard error, and what --ready printed.
        self._texts = [
            Text(each, options, allows_more=at == 1 and not options.answer)
            for at, each in enumerate(first.printed)
        ]
        self._loads = Loads(first.reports)
        self._files = {name: ExpectedFile(each, options) for name, each in first.files.items()}
        self._is_clock_tested = False
        self.is_empty = bool(options.answer) and not self._lines()

    def learn(self, default: Run) -> str | None:
        """Take in another default run. If it differs in a new way, say how."""
        self._defaults.append(default.bare())
        changes = [self._learn_clocks(default), self._loads.learn(default.reports)]
        return next(filter(None, changes), None)

    def learn_slowed(self, slowed: Run) -> None:
        """Take in a default run that was slowed. Whatever follows the clock differs in that."""
        self._learn_clocks(slowed)
        is_telling = self._options.metric or self._defaults[0].seconds > _SHORTEST_SLOWED
        self._is_clock_tested = bool(is_telling) and self._gain(slowed) < 1 / _SLOWER

    def _learn_clocks(self, run: Run) -> str | None:
        changes = [text.learn(each) for text, each in zip(self._texts, run.printed, strict=True)]
        for name, file in self._judged_files().items():
            changes.append((change := file.learn(run.files.get(name))) and f"in {name}, {change}")
        self.adopt_files(run)
        return next(filter(None, changes), None)

    def change_in(self, run: Run, arithmetic: Arithmetic = Arithmetic.UNKNOWN) -> str | None:
        """Say how a run's answer differs from the default's, if it does."""
        runs = (*self._defaults, run)
        seconds = max(max(each.seconds, 0 if each.is_rate else each.value) for each in runs)
        peak_bytes = max(each.peak_bytes for each in runs)
        how = Circumstances(self._gain(run), seconds, peak_bytes, self._is_clock_tested)
        leeway = Leeway() if self._options.answer else Leeway(arithmetic, how)
        if change := self._loads.change_in(run.reports):
            return change
        for text, printed in zip(self._texts, run.printed, strict=True):
            if change := text.change_in(printed, leeway):
                return change
        for name, file in self._judged_files().items():
            if change := file.change_in(run.files.get(name), leeway):
                return f"in {name}, {change}"
        strays = (
            name for name in run.files if name not in self._files and not self._why_not_judged(name)
        )
        if arithmetic is Arithmetic.UNKNOWN and (stray := min(strays, default=None)):
            return f"in {stray}, which no default run writes or removes"
        return None

    def is_news(self, default: Run) -> bool:
        """Tell whether a default run shows something that a plain one should confirm."""
        return bool(default.files.keys() - self._files.keys() or self.change_in(default))

    def adopt_files(self, default: Run) -> None:
        """Take in the files that a default run is the first to write."""
        for name in default.files.keys() - self._files.keys():
            self._files[name] = ExpectedFile(default.files[name], self._options, is_late=True)

    def needs_a_clock(self, run: Run) -> bool:
        """Tell whether a run passes only because a measure was taken for a timing."""
        how = Leeway(Arithmetic.CHECKED)
        pairs = zip(self._texts, run.printed, strict=True)
        return any(text.change_in(printed, how) for text, printed in pairs)

    def can_judge(self, arithmetic: Arithmetic) -> bool:
        """Tell whether anything is compared in which such a part's harm would show."""
        if not arithmetic.needs_an_answer or self._options.check:
            return True
        has_files = any(not each.gap for each in self._judged_files().values())
        # Rounding leaves a response's status and size alone.
        has_counts = arithmetic is Arithmetic.UNKNOWN and self._loads.tools
        return bool(self._lines() or has_files or has_counts)

    def facts(self) -> dict[str, Any]:
        """Say what is compared, in the types of JSON."""
        lines, judged = self._lines(), self._judged_files()
        telling = sorted(lines, key=lambda each: not each[1])[:_SHOWN_LINES]
        gaps = {
            name: (file.gap or file.partial_gap) if name in judged else self._why_not_judged(name)
            for name, file in self._files.items()
        }
        if any(each.middle is None for each in self._texts):
            gaps["the output"] = "its middle differs between default runs"
        compared = [name for name, file in judged.items() if not file.gap]
        return {
            "lines": len(lines),
            "numbers": sum(numbers for _, numbers in lines),
            "examples": [shown(line) for line, _ in telling],
            "files": compared,
            "by_bytes": [name for name in compared if judged[name].is_opaque],
            "not_compared": [{"name": n, "reason": why} for n, why in gaps.items() if why][
                :_MOST_NAMED
            ],
            "reports": self._loads.tools,
            "tolerance": Tolerance(self._options.tolerance).relative,
            "answer": self._options.answer,
            "check": self._options.check,
        }

    def _lines(self) -> list[tuple[str, int]]:
        """Mere words on standard error are a log, and no evidence of an answer."""
        return [
            (line, numbers)
            for at, text in enumerate(self._texts)
            for line, numbers in text.checked()
            if at != 1 or self._options.answer or (numbers and "warn" not in line.lower())
        ]

    def _gain(self, run: Run) -> float:
        ratio = statistics.median(each.value for each in self._defaults) / run.value
        return 1 / ratio if run.is_rate else ratio

    def _judged_files(self) -> dict[str, ExpectedFile]:
        return {n: each for n, each in self._files.items() if not self._why_not_judged(n)}

    def _why_not_judged(self, name: str) -> str | None:
        options = self._options
        if options.answer:
            return "--answer says what counts"
        if options.duration and not options.load:
            return "--duration cuts it off"
        is_named = os.path.basename(name) in re.findall(r"[\w.+-]+", options.check or "")
        return "it is left to --check" if is_named else None
