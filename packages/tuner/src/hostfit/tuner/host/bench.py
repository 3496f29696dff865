"""Checks and times kernels and libraries. It runs in the worker process."""

import ctypes
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from hostfit.processes.stopwatch import Stopwatch

from ..engine.measuring import KernelBench
from ..engine.rivals import Timer, interleaved
from ..engine.trials import Trial
from ..engine.worker import extend_timeout
from ..gemm import Number, Size
from . import native
from .classes import is_warm
from .core import BLAS_TYPES, Core
from .kernels import Kernel, KernelPlan
from .operands import ColdMemory, Operands
from .scan import Scan

_SECONDS_TO_TIME = 0.05


class HostBench(KernelBench[Kernel]):
    def __init__(
        self,
        folder: Path,
        core: Core,
        threads: int,
        cold_bytes: int,
        blas: Path | None,
        allow_busy: bool,
    ) -> None:
        """`folder` holds, for each type, `driver.so`, `timers.so` and the tile functions."""
        self._folder, self._threads, self._cold = folder, threads, ColdMemory(cold_bytes)
        self._rotation, self._blas = native.Rotation(), cache(lambda: native.Blas(blas))
        self._load = cache(lambda path: ctypes.CDLL(str(path)))
        self._operands: Operands | None = None
        self._core, self._stopwatch = core, Stopwatch(allow_busy, extend_timeout)

    def trial(self, size: Size, kernel: Kernel, best: float) -> Trial:
        start, lost = time.monotonic(), self._stopwatch.lost_seconds
        trial = super().trial(size, kernel, best)
        lost = self._stopwatch.lost_seconds - lost
        return replace(trial, lost_share=lost / (time.monotonic() - start))

    def verify(self, library: Path, size: Size) -> str | None:
        """Return what a built library gets wrong at a size, if anything."""
        self._operands, self._rotation = None, native.Rotation()
        tight = Operands(size)
        timer = self._library_timer(library, native.problem_of(tight), size)
        if fault := tight.check(lambda: timer(1), 1, 0, self._error_at(size)):
            return fault
        del tight
        padded = Operands(size, padding=3, has_bias=not _is_blas(size))
        problem = native.problem_of(padded, -0.5, 1.25)
        multiply: Callable[[], object]
        if _is_blas(size):
            gemm = getattr(self._load(library), f"cblas_{size.type.letter}gemm")
            way, multiply = "row-major", partial(native.call_by_rows, gemm, problem, size.type)
        else:
            way, multiply = "with a bias", partial(self._library_timer(library, problem, size), 1)
        fault = padded.check(multiply, -0.5, 1.25, self._error_at(size))
        return fault and f"{fault} ({way}, padded, alpha -0.5, beta 1.25)"

    def baseline(self) -> str | None:
        return self._blas().name

    def compare(self, library: Path, size: Size, seconds: float) -> list[float]:
        problem = native.problem_of(self._operands_for(size))
        timers = [self._library_timer(library, problem, size)]
        for kind in () if not _is_blas(size) else ("gemm", "gemv") if size.n == 1 else ("gemm",):
            if routine := self._blas().routine(size.type.letter + kind):
                timers.append(self._native_timer(f"time_{kind}", size, routine, problem))
        pools = range(len(timers)) if self._threads > 1 else ()
        return [*map(min, interleaved([*map(self._undisturbed, timers)], seconds, 3, pools=pools))]

    def time(self, library: Path, size: Size) -> float:
        timer = self._library_timer(library, native.problem_of(self._operands_for(size)), size)
        return min(interleaved([self._undisturbed(timer)], _SECONDS_TO_TIME, 3)[0])

    def scan(self, library: Path, sizes: Sequence[Size], batch: int) -> list[float]:
        self._operands = None  # free them first
        return Scan(sizes, batch, self._cold).ratios(
            self._load(library),
            self._blas(),
            lambda *what: self._undisturbed(self._native_timer(*what)),
            has_two_pools=self._threads > 1,
        )

    def peak(self, number: Number) -> float:
        """Return one core's floating-point operations in a second."""
        function = self._load(self._folder / number.value / "timers.so").peak_flops
        function.restype = ctypes.c_double
        timing = partial(function, ctypes.c_long(100_000))
        return max(self._stopwatch.time(timing) for _ in range(200))

    def bandwidth(self) -> float:
        """Return the bytes that one core reads in a second from beyond the caches."""
        function = self._load(self._folder / Number.F32.value / "timers.so").read_bytes
        function.restype, memory = ctypes.c_double, b"\1" * self._cold.least_bytes
        timing = partial(function, memory, ctypes.c_long(len(memory)))
        return max(self._stopwatch.time(timing) for _ in range(10))

    def _undisturbed(self, timer: Timer) -> Timer:
        return self._stopwatch.undisturbed(timer)

    def _operands_for(self, size: Size) -> Operands:
        if not self._operands or self._operands.size != size:
            self._operands = None  # free the old ones first
            self._operands = operands = Operands(size, cold=None if is_warm(size) else self._cold)
            self._rotation = native.Rotation(operands.copies, 0, *operands.steps)
        return self._operands

    def _check(
        self, size: Size, kernel: Kernel, multiply: Callable[[], object], alpha: float, beta: float
    ) -> str | None:
        return self._operands_for(size).check(multiply, alpha, beta, self._error_at(size))

    def _error_at(self, size: Size) -> float:
        return max(self._core.family_of(each).error for each in size.types)

    def _timer(self, size: Size, kernel: Kernel, alpha: float = 1, beta: float = 0) -> Timer:
        plan, operands = KernelPlan(size, kernel, self._core.unit.bits), self._operands_for(size)
        folder, letter = self._folder / size.types.sums.value, size.types.sums.letter
        functions = [
            getattr(self._load(folder / f"{tile.name}.so"), f"{letter}_{tile.name}") if tile else 0
            for tile in plan.slots
        ]
        addresses = [ctypes.cast(function, ctypes.c_void_p).value for function in functions]
        subject = ctypes.byref(native.plan_of(kernel, addresses))
        return self._native_timer(
            "time_plan", size, subject, native.problem_of(operands, alpha, beta)
        )

    def _library_timer(self, library: Path, problem: Any, size: Size) -> Timer:
        timer, routine = "time_mixed", "hostfit_gemm_mixed"
        if _is_blas(size):
            timer, routine = "time_cblas", f"cblas_{size.type.letter}gemm"
        return self._native_timer(timer, size, getattr(self._load(library), routine), problem)

    def _native_timer(
        self,
        name: str,
        size: Size,
        subject: Any,
        problem: Any,
        rotation: native.Rotation | None = None,
    ) -> Timer:
        file = "driver.so" if name == "time_plan" else "timers.so"
        function = getattr(self._load(self._folder / size.types.sums.value / file), name)
        function.restype = ctypes.c_double
        arguments = subject, ctypes.byref(problem), ctypes.byref(rotation or self._rotation)
        return lambda calls: function(*arguments, ctypes.c_long(calls))


def _is_blas(size: Size) -> bool:
    return size.types in BLAS_TYPES
