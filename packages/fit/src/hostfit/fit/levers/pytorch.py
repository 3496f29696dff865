"""Tuned kernels inside PyTorch, and narrower weights. Less is rounded until the answer holds."""

from collections.abc import Sequence
from dataclasses import replace

from hostfit.datafiles import counted
from hostfit.envinit import Part
from hostfit.processes import BuildError
from hostfit.tuner import TunerError
from hostfit.tuner.serving import Allowance, NoLibrary, PyTorchCalls, ServingPlan

from ..answers.arithmetic import Arithmetic
from ..looking.evidence import Evidence
from ..measuring.experiment import key_of
from ..running.runs import CHANGED_ANSWER
from .lever import Lever, Offer, Preparation, Prospect
from .serving import offer_of_kernels, program_in

_NAME = "torch"
_LIBRARY = r"libtorch_cpu\.so"
_NO_PYTORCH = "the command does not load PyTorch"
_USUAL_ERROR = 0.02  # allowed in a layer's results, without --tolerance
_STRICTER = 4  # the second try rounds only layers with so many times less
_LEAST_SHARE = 0.03  # of the working phase
_NO_LAYERS = (
    "No layer can be copied. It must be called three times under no_grad or inference_mode, and "
    "its weights must not be in shared memory. Before Linux 6.7, or where userfaultfd is refused, "
    "as in Docker, they must also be mapped from a file on disk, as safetensors does it."
)
_NO_ANSWER = "No weights are rounded, as there is no answer in which harm would show."
_HOW_TO_JUDGE = (
    "With 16-bit or rounded numbers, results move a little, and a close choice between two words "
    "can go the other way. If that does not matter, print a number that does, such as the mean "
    "log-probability of a fixed text, and judge by it: --answer 'score (\\S+)' --tolerance 0.02."
)


class PyTorchKernels(Lever):
    ORDER = 60  # after gemm, whose kernels it has to beat too
    _arithmetic = Arithmetic.CHECKED

    def offer(self) -> Offer:
        return offer_of_kernels(
            _NAME, "PyTorch's 16-bit products and attention, and narrower weights"
        )

    def arithmetic(self, part: Part) -> Arithmetic:
        return self._arithmetic

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        """The tracer does not see 16-bit products."""
        if not evidence.libraries(_LIBRARY):
            return Prospect(1, _NO_PYTORCH)
        if not evidence.shares:
            return Prospect()
        return Prospect.of_share(evidence.shares.computing, "computing")

    def prepare(self, parts: Sequence[Part], preparation: Preparation) -> Offer:
        if not parts:
            return Offer()
        self._preparation, self._evidence, self._advice = (
            preparation,
            preparation.evidence,
            list[str](),
        )
        try:
            offer = self._prepare(parts[0])
        except (NoLibrary, BuildError, TunerError) as error:
            offer = Offer(left_out={_NAME: str(error)})
        return replace(offer, advice=[*dict.fromkeys(self._advice)], evidence=self._evidence)

    def _prepare(self, part: Part) -> Offer:
        if not (libraries := self._evidence.libraries(_LIBRARY)):
            raise NoLibrary(_NO_PYTORCH)
        preparation, allowances = self._preparation, self._allowances()
        with preparation.experiment.step("pytorch") as summary:
            calls = PyTorchCalls(
                program_in(preparation, preparation.work / _NAME), part, libraries[0]
            )
            products_share = self._products_share(calls.tracer())
            summary.append(f"found {counted(len(calls.seen.layers), 'large linear layer')}")
        if allowances[0].bits and not calls.seen.layers:
            self._advice.append(_NO_LAYERS)
        if not allowances[0].activation_bits:
            self._advice += calls.advice(products_share, allowances[0])
        share = products_share * calls.servable_share(allowances[0])
        if share < _LEAST_SHARE and not self.options.thorough:
            raise NoLibrary(f"it could serve only {share:.0%} of the command's time")
        calls.tune(allowances[0], products_share)
        with preparation.experiment.step("layers") as summary:
            part, facts = self._first_that_keeps_the_answer(calls, calls.plans(allowances))
            summary.append(part.summary)
        return Offer([part], facts={_NAME: {"part": part.name, **facts}})

    def _allowances(self) -> list[Allowance]:
        """Return what was asked for, and then ever less."""
        error = _USUAL_ERROR if self.options.tolerance is None else self.options.tolerance
        inputs = {"8": 8, "16": 16}.get(str(self.options.activations))
        sixteen = [Allowance(16, error, inputs and 16), Allowance(16, error), Allowance(16, 0)]
        eight = [*(Allowance(8, each, inputs) for each in (error, error / _STRICTER)), *sixteen]
        return [*{"8": eight, "16": sixteen}.get(str(self.options.weights), ()), Allowance()]

    def _products_share(self, tracer: Part | None) -> float:
        """Only the extension sees 16-bit products, so a run with those is observed again."""
        experiment = self._preparation.experiment
        if (
            experiment.probes
            and tracer
            and not (observation := experiment.observe([tracer])).run.fault
        ):
            self._evidence = Evidence(observation, self.options)
        shares = self._evidence.shares
        if not (shares and experiment.probes):
            return 1  # it is unclear, so it is tried
        return shares.products or self._evidence.products_at_most

    def _first_that_keeps_the_answer(
        self, calls: PyTorchCalls, plans: Sequence[ServingPlan]
    ) -> tuple[Part, dict[str, object]]:
        reason = "PyTorch is as fast at each size, or no layer's error is small enough"
        for at, plan in enumerate(plans):
            if not plan.stretches or plan in plans[:at]:
                continue
            self._arithmetic = Arithmetic.ROUNDED if plan.rounded else Arithmetic.CHECKED
            if not (experiment := self._preparation.experiment).answers.can_judge(self._arithmetic):
                self._advice.append(_NO_ANSWER)
                continue
            part, facts = calls.serve(plan)
            run = experiment.run(
                ["answer", key_of([part])], _NAME, experiment.under([part]), self._arithmetic
            )
            if not run.is_wrong:  # any other fault may be chance, which the race finds out
                return part, facts
            reason = f"with {_title(plan)}, the command {run.fault}"
            self._advice.append(f"With {_title(plan)}, the command {run.fault}.")
            if (run.fault or "").startswith(CHANGED_ANSWER):
                self._advice.append(_HOW_TO_JUDGE)
        raise NoLibrary(reason)


def _title(plan: ServingPlan) -> str:
    if plan.rounded:
        return [*plan.rounded][-1]
    return "exact 16-bit copies" if plan.copied else "exact weights on the tuned kernels"
