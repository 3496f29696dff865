"""Tuned kernels for the program's own BLAS calls."""

from collections.abc import Sequence

from hostfit.envinit import Part
from hostfit.processes import BuildError
from hostfit.tuner import TunerError
from hostfit.tuner.serving import BlasCalls, NoLibrary

from ..answers.arithmetic import Arithmetic
from ..looking.evidence import Evidence
from .lever import Lever, Offer, Preparation, Prospect
from .serving import offer_of_kernels, program_in

_NAME = "gemm"
_NO_CALLS = "the command calls no BLAS routine that the tracer knows"


class TunedKernels(Lever):
    def offer(self) -> Offer:
        return offer_of_kernels(_NAME, "tuned kernels for the program's GEMM sizes")

    def arithmetic(self, part: Part) -> Arithmetic:
        return Arithmetic.CHECKED

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        if not evidence.observation.is_probed:
            return Prospect(1, "the command does not run under the tracer")
        return Prospect.of_share(max(_share(evidence), evidence.products_at_most), "in GEMM")

    def prepare(self, parts: Sequence[Part], preparation: Preparation) -> Offer:
        evidence = preparation.evidence
        share = _share(evidence) if evidence.observation.is_probed else None
        facts: dict[str, object] = {"share": share, "sizes": [], "stretches": []}
        if not parts:
            return Offer(facts={_NAME: facts})
        try:
            if not (trace := evidence.observation.trace).rows:
                raise NoLibrary(_NO_CALLS if share else self.prospect(parts[0], evidence).reason)
            calls = BlasCalls(program_in(preparation, preparation.work), trace, share or 1)
            with preparation.experiment.step("preload") as summary:
                part, found = calls.serve(parts[0])
                facts |= found
                summary.append(part.summary)
        except (NoLibrary, BuildError, TunerError) as error:
            preparation.experiment.observer.notice(f"No tuned kernels are tried: {error}")
            return Offer(left_out={_NAME: str(error)}, facts={_NAME: facts})
        return Offer([part], facts={_NAME: facts}, files=[calls.logic])


def _share(evidence: Evidence) -> float:
    return evidence.shares.products if evidence.shares else evidence.products_at_most
