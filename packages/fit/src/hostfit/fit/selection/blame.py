"""Decides which parts are to blame when a run fails.

A run that fails is repeated. If it fails again, smaller mixes are run to find the cause. If it
passes, that was chance, but a part that is in several such runs is not trusted.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ..running.runs import DefaultFails, Run
from .explanations import Mix

Measure = Callable[[Mix], Run]
_DEFAULT_TRIES = 3


@dataclass
class Blame:
    measure: Measure  # for the runs that look for a cause
    dropped: Callable[[Mix, str], None]
    promise: Callable[[str], float]  # of two parts under equal suspicion, the lesser goes first
    default_failures: int = 0
    faults: dict[Mix, str] = field(default_factory=dict)  # no mix may contain one of these
    _passed: set[str] = field(default_factory=set)
    _strikes: Counter[str] = field(default_factory=Counter)

    def is_clear(self, mix: Mix) -> bool:
        return not any(each <= mix for each in self.faults)

    def good_run(self, mix: Mix, measure: Measure) -> Run | None:
        """Return a run with no fault, unless some of the mix is to blame for one."""
        if not mix:
            return self._default_run(measure)
        run = self._confirmed(mix, measure)
        if run.fault and self.is_clear(mix):
            self._narrow(mix, run)
        return run if self.is_clear(mix) else None

    def _default_run(self, measure: Measure) -> Run:
        for _ in range(_DEFAULT_TRIES):
            if not (run := measure(Mix())).fault:
                return run
            self.default_failures += 1
        raise DefaultFails(run)

    def _confirmed(self, mix: Mix, measure: Measure) -> Run:
        run = first = measure(mix)
        if first.fault and not first.is_wrong and not (run := measure(mix)).fault:
            self._strike(mix, first.fault)
        if not run.fault:
            self._passed |= mix
        return run

    def _narrow(self, mix: Mix, failed: Run) -> None:
        """Blame a smallest failing mix within one that fails."""
        names, fault = sorted(mix), str(failed.fault)
        first_half = Mix(names[: len(names) // 2])
        smaller = (mix - self._passed, first_half, mix - first_half, *(mix - {n} for n in names))
        for each in dict.fromkeys(each for each in smaller if each and each != mix):
            if self.is_clear(each) and (run := self._confirmed(each, self.measure)).fault:
                self._narrow(each, run)
            if not self.is_clear(mix):
                return
        if failed.is_wrong and len(mix) > 1 and not self.measure(mix).fault:
            # An answer that is wrong only now and then cannot be traced to one of them.
            for name in names:
                self._drop(Mix({name}), f"{fault}, in one run with {' + '.join(names)}")
        else:
            self._drop(mix, fault)

    def _strike(self, mix: Mix, fault: str) -> None:
        self._strikes.update(mix)
        forgiven = 1 + 2 * self.default_failures
        suspects = sorted((n for n in sorted(mix) if self._strikes[n] > forgiven), key=self.promise)
        if len(suspects) > 1:
            self._strikes[suspects.pop()] = forgiven
        for name in suspects:
            self._drop(Mix({name}), f"fails now and then, and last {fault}")

    def _drop(self, mix: Mix, fault: str) -> None:
        self.faults[mix] = fault
        self.dropped(mix, fault)
