"""Other numbers of threads for OpenMP and the BLAS libraries."""

from hostfit.envinit import Part
from hostfit.envinit.parts import thread_parts
from hostfit.hwinfo import Machine

from ..answers.arithmetic import Arithmetic
from ..looking.evidence import Evidence
from .lever import Lever, Offer, Prospect


class Threads(Lever):
    ORDER = 20

    def offer(self) -> Offer:
        parts, left_out = thread_parts(self.machine, self.environ)
        return Offer([*parts.values()], left_out)

    def arithmetic(self, part: Part) -> Arithmetic:
        return Arithmetic.REORDERED

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        return parallel_prospect(self.machine, evidence)


def parallel_prospect(machine: Machine, evidence: Evidence) -> Prospect:
    """Return that of any part which only changes how several threads work together."""
    if len(machine.allowed_cpus) == 1:
        return Prospect(1, "on one CPU, libraries take one thread by themselves")
    if not evidence.shares:
        return Prospect()
    return Prospect.of_share(evidence.shares.parallel, "on several threads")
