"""The staged pipeline that every target runs.

A *stage* declares its inputs, the folders that it fills, and its prerequisites. It is skipped only
if it finished before, its inputs are the same by content, and its outputs are as it left them.
"""

import abc
import enum
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from hostfit.buildcfg import MissingPrerequisites, Problem, progress_of
from hostfit.datafiles import DataFolders, SettingsError, digest, suggestion
from hostfit.hwinfo import Machine
from hostfit.processes import BuildError
from hostfit.processes import Observer as BuildObserver

from ..errors import TunerError, UsageError
from .logs import Logs
from .targets import Target
from .workfolder import Record, WorkFolder

Values = Mapping[str, Any]


class Status(enum.Enum):
    DONE = "done"  # it ran
    SKIPPED = "skipped"  # it was up to date
    OFF = "off"  # the options leave it out
    PLANNED = "planned"  # it would run


@dataclass(frozen=True)
class StageResult:
    name: str
    status: Status
    reason: str  # why it ran or did not
    summary: str = ""
    seconds: float = 0.0
    log: Path | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    stages: tuple[StageResult, ...]
    problems: tuple[Problem, ...] = ()  # only a plan has any; a run raises them
    results: Mapping[str, Any] = field(default_factory=dict)  # the backend's paths and figures


class Observer(BuildObserver):
    """Hears how a run is going, and how each stage ended."""

    def ended(self, result: StageResult) -> None: ...


@dataclass(frozen=True)
class RunningStage:
    """What a running stage works with."""

    staged: Path  # stands for the work folder: write the outputs under it
    scratch: Path
    redo: bool
    log: Callable[[str], None]
    observer: Observer

    def output(self, name: str) -> Path:
        folder = self.staged / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def notice(self, text: str) -> None:
        self.log(text)
        self.observer.notice(text)

    def follow(self, line: str) -> None:
        """Log a line of a build tool's output, and show it as the stage's progress."""
        self.log(line)
        if progress := progress_of(line):
            self.observer.progress(*progress)
        elif text := line.strip("# "):
            self.observer.progress(0, 0, text)


@dataclass(frozen=True)
class Outcome:
    summary: str
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON values


@dataclass(frozen=True)
class Stage:
    run: Callable[[RunningStage], Outcome]
    inputs: Callable[[], Mapping[str, object]]  # by a name for messages; a Path means its content
    outputs: tuple[str, ...] = ()  # folders in the work folder
    off: str | None = None  # why it is left out
    intact: Callable[[], bool] = lambda: True  # for what it makes outside its output folders


class Pipeline(abc.ABC):
    """One target in one work folder. A backend's subclass supplies the stages."""

    TOOLKIT: ClassVar[str | None] = None  # the subclass takes its ToolkitSpec after its options

    def __init__(
        self,
        target: Target,
        machine: Machine,
        work: Path,
        *,
        until: str | None = None,
        log_dir: Path | None = None,
    ) -> None:
        if until is not None and until not in target.stages:
            hint = suggestion(until, target.stages)
            raise UsageError(f"{target.name} has no stage {until!r}. {hint}")
        self.machine = machine
        self.work = work.resolve()
        self.selected = target.stages[: target.stages.index(until) + 1 if until else None]
        self._backend = target.backend
        self._folder = WorkFolder(self.work)
        self._logs = Logs(self._folder, log_dir)
        self.logs = self._logs.folder

    @classmethod
    def option_values(
        cls, target: Any, given: Values, settings: Values, data: DataFolders
    ) -> Values:
        """Return the values for its options, with the files that they name."""
        return {**settings, **given}

    @classmethod
    def work_name(cls, target: Target, options: Any) -> str:
        return target.name

    @abc.abstractmethod
    def _stages(self) -> Mapping[str, Stage]: ...

    @abc.abstractmethod
    def _problems(self) -> list[Problem]:
        """Return all that the selected stages lack, without downloading or writing anything."""

    @abc.abstractmethod
    def _results(self, stages: Mapping[str, StageResult]) -> Mapping[str, Any]:
        """Return the paths and figures of a finished run."""

    def _all_problems(self) -> list[Problem]:
        stages = self._stages()
        outputs = {name: stages[name].outputs for name in self.selected if not stages[name].off}
        return self._folder.problems(self._backend, outputs) + self._problems()

    def plan(self, *, redo: bool = False) -> Report:
        """Say what `run` would do, and change nothing."""
        problems, stages = tuple(self._all_problems()), self._stages()
        results: list[StageResult] = []
        for name in self.selected:
            earlier = next((each for each in results if each.status is Status.PLANNED), None)
            if problems and not stages[name].off:
                result = StageResult(name, Status.PLANNED, "once the prerequisites are met")
            else:
                result = self._assess(name, stages[name], redo)[0]
            if earlier and result.status is Status.SKIPPED:
                result = StageResult(name, Status.PLANNED, f"if {earlier.name} changes its inputs")
            results.append(result)
        return Report(tuple(results), problems)

    def run(self, *, redo: bool = False, observer: Observer | None = None) -> Report:
        """Check the prerequisites, then bring each selected stage up to date."""
        observer = observer or Observer()
        if problems := self._all_problems():
            raise MissingPrerequisites(problems)
        stages, results = self._stages(), {}
        with self._folder.locked(observer.notice):
            self._logs.adopt_released()
            for name in self.selected:
                result, inputs = self._assess(name, stages[name], redo)
                if result.status is Status.PLANNED:
                    observer.started(name)
                    result = self._execute(result, stages[name], inputs, redo, observer)
                observer.ended(result)
                results[name] = result
            return Report(tuple(results.values()), results=self._results(results))

    def _assess(self, name: str, stage: Stage, redo: bool) -> tuple[StageResult, dict[str, str]]:
        """Decide whether a stage must run, and return the digests of its inputs as well."""
        if stage.off:
            return StageResult(name, Status.OFF, stage.off), {}
        inputs = {key: digest(value) for key, value in stage.inputs().items()}
        record = self._folder.record(name)
        if record is None:
            reason = "it has not run yet"
        elif redo:
            reason = "asked to redo"
        elif not record.finished:
            reason = "its last run did not finish"
        elif inputs != record.inputs:
            changed = [key for key in inputs if inputs[key] != record.inputs.get(key)]
            reason = f"changed: {', '.join(changed) or 'inputs'}"
        elif self._folder.contents(stage.outputs) != record.files or not stage.intact():
            reason = "its output is not as it was left"
        else:
            result = StageResult(name, Status.SKIPPED, "up to date", record.summary)
            return replace(result, log=self._logs.find(name), facts=record.facts), inputs
        return StageResult(name, Status.PLANNED, reason), inputs

    def _execute(
        self,
        planned: StageResult,
        stage: Stage,
        inputs: Mapping[str, str],
        redo: bool,
        observer: Observer,
    ) -> StageResult:
        name, start = planned.name, time.monotonic()
        owned = (self._folder.record(name) or Record()).files
        self._folder.save(name, Record(files=owned))
        with (
            self._logs.writing(name, observer.notice) as path,
            path.open("w", encoding="utf-8", errors="backslashreplace", buffering=1) as file,
            self._folder.scratch() as staged,
            self._folder.scratch() as scratch,
        ):

            def log(line: str) -> None:
                file.write(line + "\n")

            running = RunningStage(staged, scratch, redo, log, observer)
            try:
                outcome = stage.run(running)
                files = self._folder.publish(staged, stage.outputs, owned, running.notice)
            except (TunerError, BuildError, SettingsError, OSError) as error:
                log(str(error))
                raise TunerError(f"stage {name} failed: {error}\nIts log is {path}") from error
            log(outcome.summary)
        machine = self.machine.fingerprint
        self._folder.save(
            name, Record(True, machine, inputs, files, outcome.summary, outcome.facts)
        )
        seconds = round(time.monotonic() - start, 3)
        return StageResult(
            name, Status.DONE, planned.reason, outcome.summary, seconds, path, outcome.facts
        )
