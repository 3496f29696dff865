"""Serves PyTorch's 16-bit products, and its layers from narrow copies of their weights.

One run records the products and the layers. Kernels are tuned for those. A second run tries them on
the program's own activations, and a survey times them. A last run must keep the answer, or else
less is rounded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hostfit.buildcfg import BuildError, find_c_compiler
from hostfit.datafiles import counted
from hostfit.envinit import Conditions, Part, Role
from hostfit.tuner import TunerError
from hostfit.tuner.engine.stages import INSTALL
from hostfit.tuner.gemm import Number
from hostfit.tuner.host import HostOptions, HostPipeline
from hostfit.tuner.host.toolchain import find_toolchain

from ..bench import CHANGED_ANSWER
from ..evidence import Evidence
from ..kernels.tuning import NoLibrary, Tuning, Until
from ..kernels.workload import heavy_families
from ..lever import Lever, Offer, Prospect, Workshop, replacing, stage
from ..pytorch import choice
from ..pytorch.choice import Allowance, Choice
from ..pytorch.extension import Loader, PyTorch
from ..pytorch.forms import Form
from ..pytorch.ledger import Recording, TorchLedger
from ..pytorch.survey import Request, Surveyor, Timings

_NAME = "torch"
_LIBRARY = r"libtorch_cpu\.so"
_NO_PYTORCH = "the command does not load PyTorch"
_USUAL_ERROR = 0.02  # allowed in a layer's results, without --tolerance
_STRICTER = 4  # the second try rounds only layers with so many times less
_LEAST_SHARE = 0.03  # of the working phase
_MOST_COLD_BYTES = 256 << 20
_NO_LAYERS = (
    "No layer can be rounded. It must be called three times under no_grad or inference_mode, "
    "and nothing else may hold its weights, such as a state_dict that the program keeps."
)
_HOW_TO_JUDGE = (
    "With 16-bit or rounded numbers, results move a little, and a close choice between two words "
    "can go the other way. If that does not matter, print a number that does, such as the mean "
    "log-probability of a fixed text, and judge by it: --answer 'score (\\S+)' --tolerance 0.02."
)


class PyTorchKernels(Lever):
    ORDER = 60  # after gemm, whose kernels it has to beat too

    def offer(self) -> Offer:
        try:
            find_c_compiler()
        except BuildError as error:
            return Offer(left_out={_NAME: str(error)})
        return Offer([Part(_NAME, Role.OTHER, "PyTorch's 16-bit products, and narrower weights")])

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        """The tracer does not see 16-bit products."""
        if not evidence.libraries(_LIBRARY):
            return Prospect(1, _NO_PYTORCH)
        if not evidence.shares:
            return Prospect()
        return Prospect.of_share(evidence.shares.computing, "computing")

    def prepare(self, parts: Sequence[Part], workshop: Workshop) -> Offer:
        if not parts:
            return Offer()
        self._part, self._workshop, self._advice = parts[0], workshop, list[str]()
        self._work = workshop.work / _NAME
        self._observer = Until(workshop.bench.deadline, workshop.observer)
        self._evidence = workshop.evidence
        try:
            offer = self._prepare()
        except (NoLibrary, BuildError, TunerError) as error:
            offer = Offer(left_out={_NAME: str(error)})
        return replace(offer, advice=self._advice, evidence=self._evidence)

    def _prepare(self) -> Offer:
        if not (libraries := self._evidence.libraries(_LIBRARY)):
            raise NoLibrary(_NO_PYTORCH)
        allowances = self._allowances()
        with stage(self._observer, "pytorch") as summary:
            torch = PyTorch(Path(libraries[0]).parents[1])
            loader = Loader(torch, torch.build_extension(self._workshop.cache))
            seen = self._record("tracing PyTorch", folder := loader.write(self._work / "trace"))
            products_share = self._products_share(seen, folder)
            summary.append(f"found {counted(len(seen.layers), 'large linear layer')}")
        if self.options.weights == "exact":
            cache_bytes = self.machine.cache_bytes("L2") or 0
            self._advice += choice.advice_on_rounding(seen, products_share, cache_bytes)
        elif not seen.layers:
            self._advice.append(_NO_LAYERS)
        if not (requests := choice.requests_for(seen, allowances[0])):
            raise NoLibrary("it has no 16-bit products, and no weights that may be narrowed")
        share = products_share * choice.seconds_in(requests) / seen.seconds
        if share < _LEAST_SHARE and not self.options.thorough:
            raise NoLibrary(f"it could serve only {share:.0%} of the command's time")
        loader = replace(loader, kernels=self._tune(seen, requests))
        with stage(self._observer, "layers") as summary:
            folder = loader.write(self._work / "measure", copies=allowances[0].candidates(seen))
            measured = self._record("measuring layers", folder)
            if wrong := measured.differing:
                raise NoLibrary(f"its answers differ from PyTorch's, at {wrong[0].size(1)}")
            timings = self._survey(loader, seen, requests)
            choices = [Choice.of(measured, timings, each) for each in allowances]
            part, chosen = self._first_that_keeps_the_answer(loader, choices)
            summary.append(part.summary)
        facts = {_NAME: {"part": part.name, **chosen.facts(measured, timings)}}
        return Offer([replacing(part, libraries[:1])], facts=facts)

    def _allowances(self) -> list[Allowance]:
        """Return what was asked for, and then ever less."""
        error = _USUAL_ERROR if self.options.tolerance is None else self.options.tolerance
        steps = [Allowance(8, error), Allowance(8, error / _STRICTER), Allowance(16, error)]
        return [*{"8": steps, "16": steps[2:]}.get(str(self.options.weights), ()), Allowance()]

    def _products_share(self, seen: Recording, folder: Path) -> float:
        """Only the extension sees 16-bit products, so a run with those is observed again."""
        bench, probes = self._workshop.bench, self._workshop.probes
        if probes and any(each.kind.type is not Number.F32 for each in seen.calls):
            observation = bench.observe(folder, self._under(folder), probes)
            if not observation.run.fault:
                self._evidence = Evidence(observation, self.options)
        shares = self._evidence.shares
        if not (shares and probes):
            return 1  # it is unclear, so it is tried
        return shares.products or self._evidence.products_at_most

    def _under(self, folder: Path, others: Sequence[Part] = ()) -> Mapping[str, str]:
        return self._workshop.bench.under([*others, replace(self._part, python_folder=str(folder))])

    def _record(self, title: str, folder: Path) -> Recording:
        for _ in range(2):  # one failure may be chance
            run, recording = self._workshop.bench.trace(
                [title, folder], title, self._under(folder), TorchLedger()
            )
            if not run.fault and not recording.python:
                raise NoLibrary("its extension did not load, or the command ignores PYTHONPATH")
            if not run.fault:
                return recording
        raise NoLibrary(f"while {title}, the command {run.fault}")

    def _tune(self, seen: Recording, requests: Sequence[Request]) -> Path:
        spent = choice.sizes_to_tune(requests)
        options = HostOptions(threads=requests[0].kind.threads, cold_bytes=seen.weight_bytes)
        tuning = Tuning(self.machine, self._workshop.bench, self.options.budget, self._work)
        tuning.run(spent, heavy_families(spent), options, self._observer)
        return self._work / INSTALL / "lib" / HostPipeline.LIBRARY

    def _survey(self, loader: Loader, seen: Recording, requests: Sequence[Request]) -> Timings:
        """PyTorch gets the tuned f32 kernels, and each thread count of the race is timed too."""
        entered = self._workshop.entered
        counts = {e.where_it_helps.threads for e in entered if e.role is Role.THREADS}
        by_kind = {
            (kind := each.kind._replace(threads=threads)): each._replace(kind=kind)
            for each in requests
            for threads in sorted({each.kind.threads, *filter(None, counts)})
        }
        folder = loader.write(self._work / "survey")
        environ = self._under(folder, [each for each in entered if each.name == "gemm"])
        surveyor = Surveyor(seen.python or "", loader.torch, folder, environ)
        last_cache = self.machine.cache_bytes("L3") or _MOST_COLD_BYTES
        cold_bytes = min(seen.weight_bytes, 4 * last_cache, _MOST_COLD_BYTES)
        return self._workshop.bench.remembered(
            ["survey", folder],
            lambda: surveyor.survey([*by_kind.values()], cold_bytes, self._observer),
        )

    def _first_that_keeps_the_answer(
        self, loader: Loader, choices: Sequence[Choice]
    ) -> tuple[Part, Choice]:
        reason = "PyTorch is as fast at each size, or no layer's error is small enough"
        for at, chosen in enumerate(choices):
            if not chosen.stretches or chosen in choices[:at]:
                continue
            folder = loader.write(self._work, chosen.stretches, [e.rule for e in chosen.copied])
            run = self._workshop.bench.run(["answer", folder], _NAME, self._under(folder))
            if not run.is_wrong:  # any other fault may be chance, which the race finds out
                conditions = Conditions(
                    instructions=find_toolchain(self.machine).core.unit.needs,
                    cores=self.machine.usable_cores,
                    threads=max(each.kind.threads for each in chosen.stretches),
                )
                part = replace(self._part, summary=chosen.summary, python_folder=str(folder))
                return replace(part, conditions=conditions), chosen
            reason = f"with {_title(chosen)}, the command {run.fault}"
            self._advice.append(f"With {_title(chosen)}, the command {run.fault}.")
            if (run.fault or "").startswith(CHANGED_ANSWER) and _HOW_TO_JUDGE not in self._advice:
                self._advice.append(_HOW_TO_JUDGE)
        raise NoLibrary(reason)


def _title(chosen: Choice) -> str:
    if eight := sum(each.form is Form.I8 for each in chosen.rounded):
        return f"{counted(eight, 'layer')} rounded to 8 bits"
    return "weights rounded to 16 bits" if chosen.rounded else "exact weights on the tuned kernels"
