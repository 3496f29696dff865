"""The whole fit: look at the command, ask the levers for parts, race those, and prove the best."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostfit.buildcfg import BuildError
from hostfit.datafiles import counted, lock
from hostfit.envinit import Part, Preset
from hostfit.hwinfo import Machine
from hostfit.tuner import Observer, TunerError
from hostfit.tuner.pipeline.digests import digest

from .bench import CHANGED_ANSWER, Bench
from .candidates import Candidates
from .evidence import Evidence
from .lever import Workshop, stage
from .log import RunLog, StaleRuns
from .observing.observation import Observation, Probes
from .options import FitOptions
from .result import result_of
from .running.runner import Runner
from .running.standard_input import repeatable
from .runs import OutOfTime, Run
from .selection.blame import DefaultFails
from .selection.explanations import Mix
from .selection.selector import Selection, Selector, usual_runs

_LOOKING_RUNS = 2


@dataclass(frozen=True)
class Fit:
    parts: Sequence[Part]  # none if the default is kept
    result: Mapping[str, Any]  # JSON values
    files: Sequence[Path]  # worth keeping with it


class Fitting:
    def __init__(
        self,
        options: FitOptions,
        machine: Machine,
        presets: Sequence[Preset],
        environ: Mapping[str, str],
        observer: Observer,
    ) -> None:
        self._options, self._machine, self._environ = options, machine, environ
        self._observer, self._presets = observer, presets

    @contextlib.contextmanager
    def run(self, work: Path, cache: Path) -> Iterator[Fit]:
        """The fit's files are in `work`, and last until this is left."""
        notice = self._observer.notice
        with lock(work / "lock", work, notice), repeatable(self._options) as options:
            deadline = time.monotonic() + (options.time_limit or math.inf)
            try:
                selection = self._select(options, deadline, work, cache)
            except StaleRuns as change:
                notice(f"The fit starts afresh, as the default's answer has changed: {change}.")
                self._log.clear()
                selection = self._select(options, deadline, work, cache)
            candidates, winner = self._candidates, selection.winner
            result = result_of(self._options, selection, candidates, self._bench, self._pictures)
            yield Fit(candidates.parts_of(winner), result, candidates.files_of(winner))
            if not selection.is_cut_short:
                self._log.clear()

    def _begin(self, options: FitOptions, work: Path, deadline: float) -> None:
        notice = self._observer.notice
        self._candidates = Candidates(self._options, self._machine, self._presets, self._environ)
        self._defaults: list[Run] = []
        self._probes: Probes | None = None
        self._pictures: dict[str, object] = {"before": None, "after": None}
        expected = _LOOKING_RUNS + usual_runs(len(self._candidates.offered))
        given = "with its input each time" if options.input else "with no input"
        notice(f"The command will usually run at most {expected} times, {given}.")
        self._log = RunLog(work / "runs", options, self._machine, self._environ)
        if news := self._log.open():
            notice(news)
        runner = Runner(options, self._environ, notice)
        self._bench = Bench(runner, self._machine, self._observer, self._log, deadline)
        self._bench.expected_runs = expected

    def _select(self, options: FitOptions, deadline: float, work: Path, cache: Path) -> Selection:
        self._begin(options, work, deadline)
        log = self._log
        try:
            evidence = self._look(log, cache)
            workshop = Workshop(
                evidence, self._bench, (), work, cache, self._observer, self._probes
            )
            self._candidates.prepare(workshop)
            for fuller in filter(None, (each.evidence for each in self._candidates.prepared)):
                self._pictures["before"] = fuller.picture()
            return self._race(log.seed)
        except DefaultFails as error:
            log.clear()  # or the next fit would only be told of the same failures
            raise self._bench.failure_of_default(error.run) from None
        except OutOfTime:
            if not self._defaults:
                raise TunerError(
                    f"--time-limit {self._options.time_limit:g} passed before the first run ended. "
                    "For a server give --load, and for a long job --duration."
                ) from None
            return Selection(None, self._defaults, {}, {}, {}, is_cut_short=True)

    def _look(self, log: RunLog, cache: Path) -> Evidence:
        bench, candidates = self._bench, self._candidates
        with stage(self._observer, "look") as summary:
            self._defaults.append(first := bench.first_run())
            if self._options.answer and bench.answers.is_empty:
                raise TunerError(
                    "with nothing changed, the command printed no match of --answer. "
                    "Run it once, and compare the expression with its output."
                )
            try:
                self._probes = Probes.build(cache)
            except BuildError as error:
                self._observer.notice(f"The run is observed only from outside: {error}")
            start = time.time_ns()
            seen = self._observe_default()
            log.stamp(seen.opened | seen.mapped, start)
            if not seen.run.fault:
                self._learn_answer(seen.run)
            # The probes cost some time, so it says little unless the first run was cold.
            if (
                not seen.run.fault
                and (seen.run.value > first.value) == self._options.higher_is_better
            ):
                self._defaults.append(seen.run)
            evidence = Evidence(seen, self._options)
            candidates.weigh(evidence)
            self._pictures["before"] = evidence.picture()
            count = len(candidates.promising)
            summary.append(f"{counted(count, 'change')} of {len(candidates.offered)} may help")
        if count:
            bench.expected_runs = bench.runs + usual_runs(count)
            minutes = usual_runs(count) * bench.usual_seconds / 60
            self._observer.notice(
                f"One run takes {bench.usual_seconds:.1f} s. About {usual_runs(count)} more will "
                f"take {max(minutes, 0.1):.1f} min, and any tuning comes on top."
            )
        return evidence

    def _observe_default(self) -> Observation:
        for _ in range(2 if self._probes else 0):  # one failure may be chance
            if not (seen := self._bench.observe("default", self._environ, self._probes)).run.fault:
                return seen
        if self._probes:
            self._observer.notice(f"Under the tracer and the probes, the command {seen.run.fault}.")
        self._probes = None
        seen = self._bench.observe("default", self._environ, None)
        return Observation(seen.run) if seen.run.fault else seen

    def _learn_answer(self, observed: Run) -> None:
        """The probes may change what is printed, so only a plain run shows what varies."""
        if self._bench.answers.change_in(observed):
            run, difference = self._bench.default("second opinion")
            self._defaults += [] if run.fault else [run]
            if difference and self._options.answer:
                raise TunerError(
                    f"--answer differs between two default runs: {difference}. "
                    "Capture only what stays the same, or allow for it with --tolerance."
                )

    def _race(self, seed: int) -> Selection:
        candidates, bench = self._candidates, self._bench
        with stage(self._observer, "race") as summary:
            selection = Selector(
                candidates.field(),
                _Trials(bench, candidates, self._observer),
                self._defaults,
                higher_is_better=self._options.higher_is_better,
                default_failures=bench.default_failures,
                seed=seed,
            ).select()
            if parts := candidates.parts_of(selection.winner):
                with contextlib.suppress(OutOfTime):
                    seen = bench.observe(_key(parts), bench.under(parts), self._probes)
                    if not seen.run.fault:
                        self._pictures["after"] = Evidence(seen, self._options).picture()
            summary.append(" + ".join(sorted(selection.winner)) or "no gain is proved")
        return selection


class _Trials:
    """What the selection sees of the bench."""

    def __init__(self, bench: Bench, candidates: Candidates, observer: Observer) -> None:
        self._bench, self._candidates, self._observer = bench, candidates, observer
        self._key = _key([*candidates.entered.values()])
        self._has_advised = False

    def run(self, mix: Mix, purpose: str) -> Run:
        environ = self._bench.under(self._candidates.parts_of(mix)) if mix else None
        return self._bench.run([self._key, purpose, sorted(mix)], " + ".join(sorted(mix)), environ)

    def runs_left(self) -> float:
        return self._bench.runs_left()

    def dropped(self, mix: Mix, fault: str) -> None:
        self._observer.notice(f"Dropped {' + '.join(sorted(mix))}: the command {fault}.")
        if fault.startswith(CHANGED_ANSWER) and not self._has_advised:
            self._observer.notice("If that does not matter, say what does: --answer, --tolerance.")
            self._has_advised = True


def _key(parts: Sequence[Part]) -> str:
    return digest(
        [[p, [Path(each) for each in (p.library, p.python_folder) if each]] for p in parts]
    )
