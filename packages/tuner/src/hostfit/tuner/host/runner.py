"""Compiles what a measurement needs, and has a worker process make it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hostfit.buildcfg import Compiler
from hostfit.processes import run_command

from ..engine.backend import KernelsToTry
from ..engine.measuring import WorkerRunner, patience
from ..engine.worker import Worker
from ..gemm import Number, Size
from . import generator
from .core import Core
from .kernels import Kernel, KernelPlan, Tile
from .space import space_for

Unit = tuple[Number, Tile]


class KernelRunner(WorkerRunner[Kernel, Unit]):
    kind, fallback = Kernel, None

    def __init__(
        self, compiler: Compiler, core: Core, threads: int, folder: Path, worker: Worker, jobs: int
    ) -> None:
        self._compiler, self._core, self._threads = compiler, core, threads
        self._folder = folder
        super().__init__(worker, jobs)
        generator.write_driver(folder, core)
        self._drivers: set[Number] = set()

    def warm_up(self, sizes: Iterable[Size]) -> None:
        for number in {size.types.sums for size in sizes}:
            self._prepare_driver(number)
        super().warm_up(())

    def candidates(
        self, size: Size, winners: Sequence[tuple[Size, Kernel]]
    ) -> KernelsToTry[Kernel]:
        space = space_for(size, self._core, self._threads)
        return KernelsToTry(
            space, [kernel for other in winners for kernel in space.adapted(*other)]
        )

    def baseline(self) -> Any:
        return self._worker.call("baseline", timeout=60)

    def peak(self, number: Number) -> float:
        self._prepare_timers(sums := number.traits.sums)
        return self._threads * float(self._worker.call("peak", sums, timeout=60))

    def bandwidth(self) -> float:
        self._prepare_timers(Number.F32)
        return float(self._worker.call("bandwidth", timeout=60))

    def time(self, library: Path, size: Size) -> float:
        """Return the seconds of one call of a built library."""
        self._prepare_library(size)
        return float(self._worker.call("time", library, size, timeout=5 * patience(size)))

    def scan(self, library: Path, sizes: Sequence[Size], batch: int = 1) -> dict[Size, float]:
        """Return a built library's gain over the baseline at many sizes of one type, quickly."""
        self._prepare_library(sizes[0])
        timeout = patience(sizes[-1]) * (10 + batch)
        ratios = self._worker.call("scan", library, sizes, batch, timeout=timeout)
        return dict(zip(sizes, ratios, strict=True))

    def _prepare(self, size: Size, kernels: Sequence[Kernel]) -> str | None:
        self._prepare_driver(size.types.sums)
        plans = (KernelPlan(size, kernel, self._core.unit.bits) for kernel in kernels)
        return self._compile_once(
            (size.types.sums, tile) for plan in plans for tile in plan.functions
        )

    def _prepare_library(self, size: Size) -> None:
        self._prepare_timers(size.types.sums)

    def _prepare_driver(self, number: Number) -> None:
        if number not in self._drivers:
            self._compile_driver(number, "driver")
            self._drivers.add(number)

    def _prepare_timers(self, number: Number) -> None:
        """A built library needs no driver, which takes far longer to compile."""
        if not (self._folder / number.value / "timers.so").exists():
            self._compile(number, "timers", ["timing.c"])

    def _compile_unit(self, unit: Unit) -> None:
        number, tile = unit
        source = f"{number.value}/{tile.name}.c"
        text = generator.tile_source([tile], self._core.with_number(number))
        (self._folder / source).write_text(text)
        self._compile(number, tile.name, [source, "-nostdlib"])

    def _compile_control(self, unit: Unit) -> None:
        self._compile_driver(unit[0], f"{unit[1].name}_control")

    def _compile_driver(self, number: Number, name: str) -> None:
        sources = [*generator.DRIVER_SOURCES, *generator.THREAD_SOURCES, "timing.c"]
        self._compile(number, name, [*sources, "-DWITH_DRIVER"])

    def _compile(self, number: Number, name: str, arguments: list[str]) -> None:
        flags = [*generator.FLAGS, *self._core.compiler_flags]
        flags += ["-pipe", "-I.", f"-I{number.value}"]
        # -Bsymbolic makes calls between its files direct, as hidden symbols do in the library.
        output = ["-shared", "-Wl,-Bsymbolic", "-o", f"{number.value}/{name}.so"]
        run_command([*self._compiler.command, *flags, *arguments, *output], cwd=self._folder)
