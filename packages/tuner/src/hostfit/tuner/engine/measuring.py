"""The two halves of a runner: the caller's compiles, and a worker process checks and times."""

import abc
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from hostfit.processes import BuildError

from ..gemm import Size
from . import racing
from .racing import Standing
from .rivals import Timer, batch_for
from .trials import Trial, Verdict
from .worker import Worker, WorkerFault

K = TypeVar("K")
U = TypeVar("U")

_LEAST_PATIENCE = 5.0
_TRIAL_SECONDS = 0.01
_WARMING_CALLS, _WARMING_SECONDS = 8, 0.05
_HOPELESS = 1.3  # a kernel this much slower than the best is not timed again


def patience(size: Size) -> float:
    """Seconds to wait for a few calls and their check, on a slow and busy machine."""
    return 20 + size.flops / 2e8 + size.numbers / 2e6


class WorkerRunner(abc.ABC, Generic[K, U]):
    """`backend.KernelRunner` explains the methods. A *unit* is code compiled in one go."""

    def __init__(self, worker: Worker, jobs: int) -> None:
        self._worker, self._jobs = worker, jobs
        self._faults: dict[U, str | None] = {}  # of each unit that was compiled

    @abc.abstractmethod
    def _prepare(self, size: Size, kernels: Sequence[K]) -> str | None:
        """Compile what these kernels need, and return a fault."""

    @abc.abstractmethod
    def _compile_unit(self, unit: U) -> None:
        """Raises BuildError."""

    @abc.abstractmethod
    def _compile_control(self, unit: U) -> None:
        """Compile code that is known to be right, under a name of this unit's own."""

    def _prepare_library(self, size: Size) -> None:
        """Compile what it takes to call a built library, if anything."""

    def _compile_once(self, units: Iterable[U]) -> str | None:
        """Compile the units that are new, and return the first fault among them all."""
        wanted = dict.fromkeys(units)
        if new := [each for each in wanted if each not in self._faults]:
            with ThreadPoolExecutor(self._jobs) as pool:
                self._faults.update(zip(new, pool.map(self._fault_of, new), strict=True))
        return next(filter(None, map(self._faults.get, wanted)), None)

    def _fault_of(self, unit: U) -> str | None:
        try:
            self._compile_unit(unit)
        except BuildError as error:
            # A full disk is no fault of these kernels', and must not be stored as one.
            self._compile_control(unit)
            return str(error)
        return None

    def warm_up(self, sizes: Iterable[Size]) -> None:
        self._worker.call("wake", timeout=60)

    def trial(self, size: Size, kernel: K, best: float) -> Trial:
        if fault := self._prepare(size, [kernel]):
            return Trial(Verdict.COMPILE_ERROR, detail=fault)
        try:
            self._worker.call("wake", size, timeout=patience(size))
            timeout = min(patience(size), _LEAST_PATIENCE + 200 * best + size.numbers / 2e6)
            trial: Trial = self._worker.call("trial", size, kernel, best, timeout=timeout)
        except WorkerFault as error:
            return Trial(error.verdict, detail=error.detail)
        return trial

    def race(
        self, size: Size, kernels: Sequence[K], seconds: float, favourite: int | None
    ) -> Standing | None:
        if fault := self._prepare(size, kernels):
            raise BuildError(fault)
        timeout = seconds + len(kernels) * patience(size)
        try:
            winner: Standing | None = self._worker.call(
                "race", size, kernels, seconds, favourite, timeout=timeout
            )
        except WorkerFault:
            # One of them fails only now. Alone, the first that does not is the winner.
            for at, kernel in enumerate(kernels if len(kernels) > 1 else ()):
                if alone := self.race(size, [kernel], 0, None):
                    return Standing(at, alone.seconds, 1, alone.spread)
            return None
        return winner

    def verify(self, library: Path, size: Size) -> str | None:
        self._prepare_library(size)
        try:
            timeout = 4 * patience(size)
            fault: str | None = self._worker.call("verify", library, size, timeout=timeout)
        except WorkerFault as error:
            return str(error)
        return fault

    def compare(self, library: Path, size: Size, seconds: float) -> list[float]:
        self._prepare_library(size)
        timeout = seconds + 5 * patience(size)
        return list(self._worker.call("compare", library, size, seconds, timeout=timeout))


class KernelBench(abc.ABC, Generic[K]):
    @abc.abstractmethod
    def _operands_for(self, size: Size) -> object: ...

    @abc.abstractmethod
    def _timer(self, size: Size, kernel: K, alpha: float = 1, beta: float = 0) -> Timer: ...

    @abc.abstractmethod
    def _check(
        self, size: Size, kernel: K, multiply: Callable[[], object], alpha: float, beta: float
    ) -> str | None:
        """Call `multiply`, and return what is wrong with its result, if anything."""

    def _undisturbed(self, timer: Timer) -> Timer:
        """Wrap a timer whose time will count. It may then make its calls more than once.

        A device that times its own work needs nothing here.
        """
        return timer

    def wake(self, size: Size | None = None) -> None:
        """Answer once the process has started, and has its operands."""
        if size:
            self._operands_for(size)

    def trial(self, size: Size, kernel: K, best: float) -> Trial:
        """Check a kernel's answer, and only then time it."""
        timer, first = self._undisturbed(self._timer(size, kernel)), list[float]()
        if fault := self._check(size, kernel, lambda: first.append(timer(1)), 1, 0):
            return Trial(Verdict.WRONG, detail=fault)
        seconds = _after_warming(timer, first[0])
        if seconds < _TRIAL_SECONDS or seconds < best * _HOPELESS**2:
            calls, deadline = batch_for(timer), time.monotonic() + _TRIAL_SECONDS
            seconds = min(seconds, timer(calls))
            while time.monotonic() < deadline and seconds < best * _HOPELESS:
                seconds = min(seconds, timer(calls))
        return Trial(Verdict.OK, seconds)

    def race(
        self, size: Size, kernels: Sequence[K], seconds: float, favourite: int | None
    ) -> Standing | None:
        timers = [self._undisturbed(self._timer(size, kernel)) for kernel in kernels]
        for standing in racing.race(timers, seconds, favourite):
            kernel = kernels[standing.at]
            multiply = partial(self._timer(size, kernel, 0.75, -1.5), 1)
            if not self._check(size, kernel, multiply, 0.75, -1.5):
                return standing
        return None


def _after_warming(timer: Timer, first: float) -> float:
    """Return the best time of a few more calls, as far as they are quick.

    Between trials the operands leave a shared cache, and one call does not bring them all back.
    """
    times = [first]
    while len(times) < _WARMING_CALLS and sum(times) < _WARMING_SECONDS:
        times.append(timer(1))
    return min(times)
