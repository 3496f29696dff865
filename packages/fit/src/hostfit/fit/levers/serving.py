"""Shows the user's command to the tuner, for the levers whose parts are tuned kernels."""

import time
from collections.abc import Sequence
from pathlib import Path

from hostfit.buildcfg import find_c_compiler
from hostfit.envinit import Part, Role
from hostfit.processes import BuildError
from hostfit.tuner import Observer, StageResult
from hostfit.tuner.serving import NoLibrary, Program, Trace

from ..running.runs import OutOfTime
from .lever import Offer, Preparation

_SHARE_OF_THE_TIME_LEFT = 0.3  # under --time-limit
_RUNS_TO_PROVE, _SECONDS_TO_BUILD = 13, 15


def offer_of_kernels(name: str, summary: str) -> Offer:
    try:
        find_c_compiler()
    except BuildError as error:
        return Offer(left_out={name: str(error)})
    return Offer([Part(name, Role.OTHER, summary)])


def program_in(preparation: Preparation, work: Path) -> Program:
    experiment = preparation.experiment

    def trace(title: str, parts: Sequence[Part]) -> tuple[Trace, str | None]:
        run, found = experiment.trace(title, parts)
        if run.fault:  # one failure may be chance
            run, found = experiment.trace(title, parts)
        return found, run.fault

    def spare_seconds() -> float:
        left = experiment.deadline - time.monotonic()
        spare = left - _RUNS_TO_PROVE * experiment.usual_seconds - _SECONDS_TO_BUILD
        if spare < 1:
            raise NoLibrary(
                "--time-limit leaves too little time to tune and to prove them. "
                "Raise it, or leave it out."
            )
        return min(spare, _SHARE_OF_THE_TIME_LEFT * left)

    return Program(
        experiment.machine,
        work,
        preparation.cache,
        preparation.cache.with_name("machine"),
        _Until(experiment.deadline, experiment.observer),
        experiment.options.budget,
        experiment.options.allow_busy,
        preparation.entered,
        experiment.under,
        trace,
        experiment.remembered,
        spare_seconds,
    )


class _Until(Observer):
    """Passes the tuner's news on, and ends it at the time limit."""

    def __init__(self, deadline: float, observer: Observer) -> None:
        self._deadline, self._observer = deadline, observer

    def started(self, stage: str) -> None:
        self._observer.started(stage)

    def progress(self, done: float, total: float, text: str) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        self._observer.progress(done, total, text)

    def notice(self, text: str) -> None:
        self._observer.notice(text)

    def ended(self, result: StageResult) -> None:
        self._observer.ended(result)
