"""Serves PyTorch's 16-bit products and attention, and its layers from copies of their weights.

One run records the products and the layers. Kernels are tuned for those. A second run tries them on
the program's own activations, and a scan times them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hostfit.envinit import Part

from ...doors.ledger import Handling
from ...doors.pytorch.extension import EXTENSION, Copy, Loader, PyTorch
from ...gemm import Number
from ..program import NoLibrary, Program
from .advice import advice_on_lossless, advice_on_rounding, estimates
from .layers import Allowance, Recording
from .plan import ServingPlan
from .scan import Scanner, Timings, requests_for, sizes_to_tune

__all__ = ["Allowance", "PyTorchCalls", "ServingPlan"]

_MOST_COLD_BYTES = 256 << 20


class PyTorchCalls:
    """Each step raises NoLibrary or BuildError if there is no way on."""

    def __init__(self, program: Program, part: Part, library: str) -> None:
        """It records the program's calls. `library` is PyTorch's, as the program loads it."""
        self._program, self._part, self._library = program, part, library
        torch = PyTorch.with_library(Path(library))
        self._loader = Loader(torch, torch.build_extension(program.cache))
        self.seen = self._record("tracing PyTorch", ())

    def tracer(self) -> Part | None:
        """Return what shows the products that reach no BLAS, if there are any."""
        if all(each.size.type is Number.F32 for each in self.seen.calls):
            return None
        return self._with(self._loader.write(self._program.work / "observe"))

    def advice(self, products_share: float, given: Allowance) -> list[str]:
        """Say what more rounding than is given would gain."""
        program, seen = self._program, self.seen
        if seen.weight_bytes <= (program.machine.cache_bytes("L2") or 0):
            return []
        rates, core = program.machines.rates, program.machines.toolchain.core
        threads, is_cold = seen.calls[0].threads, program.is_cold(seen.weight_bytes)
        gains = estimates(
            seen, products_share, lambda size: rates.seconds(size, core, threads, is_cold=is_cold)
        )
        lossless = () if given.bits else advice_on_lossless(seen, products_share)
        return [*lossless, *advice_on_rounding(gains, given)]

    def servable_share(self, allowance: Allowance) -> float:
        """Return that of the time in products."""
        if not (requests := requests_for(self.seen, allowance)):
            raise NoLibrary(
                "it has no 16-bit products, no attention, and no weights that may be narrowed"
            )
        seconds = sum(each.seconds for each in requests)
        return seconds / (self.seen.seconds or seconds)

    def tune(self, allowance: Allowance, products_share: float) -> None:
        self._requests = requests_for(self.seen, allowance)
        spent, threads = sizes_to_tune(self._requests), self._requests[0].key.threads
        share = products_share * sum(spent.values()) / (self.seen.seconds or 1)
        tuned = self._program.tune(spent, threads, self.seen.weight_bytes, share)
        self._loader = replace(self._loader, kernels=tuned.kernels.library)

    def plans(self, allowances: Sequence[Allowance]) -> list[ServingPlan]:
        """Return one for each allowance. The first is that which was tuned for."""
        self._measured = self._record(
            "measuring layers", allowances[0].copies_to_measure(self.seen)
        )
        self._timings = self._scan()
        return [ServingPlan.of(self._measured, self._timings, each) for each in allowances]

    def serve(self, plan: ServingPlan) -> tuple[Part, dict[str, object]]:
        """Return the part with its folder, and what was won."""
        program, copies = self._program, [each.rule for each in plan.copied]
        part = self._with(self._loader.write(program.work, plan.stretches, copies))
        part = program.completed(
            replace(part, summary=plan.summary), plan.stretches, [self._library]
        )
        return part, plan.facts(self._measured, self._timings)

    def _with(self, folder: Path) -> Part:
        return replace(self._part, python_folder=str(folder))

    def _record(self, title: str, copies: Sequence[Copy]) -> Recording:
        folder = self._loader.write(self._program.work / title.split()[0], (), copies, "record")
        trace, fault = self._program.trace(title, [self._with(folder)])
        if fault:
            raise NoLibrary(f"while {title}, the command {fault}")
        if not trace.python:
            raise NoLibrary("its extension did not load, or the command ignores PYTHONPATH")
        if wrong := [
            row.key.with_rows(1) for row in trace.rows if row.handling is Handling.DIFFERED
        ]:
            raise NoLibrary(f"its answers differ from PyTorch's, at {wrong[0].size}")
        self._python = trace.python
        return Recording.of(trace)

    def _scan(self) -> Timings:
        """PyTorch gets the tuned f32 kernels, and each thread count of the race is timed too."""
        program, machine = self._program, self._program.machine
        counts = [each.where_it_helps.threads for each in program.thread_parts]
        requests = {
            (key := each.key._replace(threads=threads)): each._replace(key=key)
            for each in self._requests
            for threads in sorted({each.key.threads, *filter(None, counts)})
        }
        folder = self._loader.write(program.work / "scan", purpose="scan")
        kernels = [each for each in program.others if each.name == "gemm"]
        scanner = Scanner(
            self._python,
            self._loader.torch.folder,
            folder / EXTENSION,
            program.environ_under([*kernels, self._with(folder)]),
            quiet_threads=0 if program.allow_busy else machine.usable_cpus,
        )
        last_cache = machine.cache_bytes("L3") or _MOST_COLD_BYTES
        cold_bytes = min(self.seen.weight_bytes, 4 * last_cache, _MOST_COLD_BYTES)
        timings: Timings = program.remembered(
            ["scan", folder],
            lambda: scanner.scan([*requests.values()], cold_bytes, program.observer),
        )
        return timings
