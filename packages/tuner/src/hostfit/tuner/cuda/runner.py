"""Compiles what a measurement on the GPU needs, and has a worker process make it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from hostfit.buildcfg import run_compiler

from ..engine.backend import KernelsToTry
from ..engine.measuring import WorkerRunner, patience
from ..engine.worker import Worker, WorkerFault
from ..gemm import Number, Size
from . import generator, kernels
from .kernels import DEFAULT, Form, Kernel, KernelSpace

Unit = tuple[Form, Number, int]


def file_of(unit: Unit) -> str:
    return f"{unit[0].value}_{unit[1].value}_{unit[2]}"


class KernelRunner(WorkerRunner[Kernel, Unit]):
    kind, fallback = Kernel, DEFAULT

    def __init__(
        self, command: Callable[..., list[str]], blas: str, folder: Path, worker: Worker, jobs: int
    ) -> None:
        super().__init__(worker, jobs)
        self._command, self._blas, self._folder = command, blas, folder
        self._compile("bench", generator.NATIVE / "bench.cu", with_blas=True)

    def warm_up(self, sizes: Iterable[Size]) -> None:
        units = (each for size in sizes for each in kernels.units_for(size))
        self._compile_once(each for each in units if kernels.is_worth_trying(*each[:2]))
        super().warm_up(())

    def candidates(
        self, size: Size, winners: Sequence[tuple[Size, Kernel]]
    ) -> KernelsToTry[Kernel]:
        suggested, variants = [], []
        try:
            suggested, variants, gap = self._worker.call("algorithms", size, timeout=patience(size))
        except WorkerFault as fault:  # if it is the GPU that fails, the first trial tells
            gap = f"cuBLASLt's algorithms are not tried, as listing them failed: {fault.detail}"
        space = KernelSpace(size, suggested, variants)
        return KernelsToTry(space, [kernel for _, kernel in winners if kernel in space], gap)

    def baseline(self) -> str:
        return self._blas

    def peak(self, number: Number) -> None:
        """It depends on tensor cores and on the clock that power allows, so none is given."""

    def _prepare(self, size: Size, kernels: Sequence[Kernel]) -> str | None:
        return self._compile_once((k.form, size.type, k.cols) for k in kernels if k.is_generated)

    def _compile_unit(self, unit: Unit) -> None:
        source = self._folder / f"{file_of(unit)}.cu"
        source.write_text(generator.kernel_source((k, unit[1]) for k in kernels.kernels_in(*unit)))
        self._compile(source.stem, source)

    def _compile_control(self, unit: Unit) -> None:
        self._compile(f"{file_of(unit)}_control", generator.NATIVE / "bench.cu", with_blas=True)

    def _compile(self, name: str, source: Path, *, with_blas: bool = False) -> None:
        command = self._command(with_blas=with_blas)
        run_compiler([command[0], source, *command[1:], "-o", f"{name}.so"], cwd=self._folder)
