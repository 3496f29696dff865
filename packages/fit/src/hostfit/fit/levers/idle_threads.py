"""Lets idle threads sleep at once. They spin by default, on cores that another pool may need."""

from hostfit.envinit import Action, Change, Conditions, Part, Role

from ..answers.arithmetic import Arithmetic
from ..looking.evidence import Evidence
from .lever import Lever, Offer, Prospect
from .threads import parallel_prospect

_NAME, _SUMMARY = "sleeping-threads", "idle threads sleep, and do not spin"
# OpenBLAS spins for 2 to this power of cycles, and 4 is its least.
_VALUES = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}


class IdleThreads(Lever):
    ORDER = 30

    def offer(self) -> Offer:
        if own := next(filter(self.environ.get, [*_VALUES, "GOMP_SPINCOUNT"]), None):
            return Offer(left_out={_NAME: f"you have set {own}"})
        changes = tuple(Change(Action.DEFAULT, *each, _SUMMARY) for each in _VALUES.items())
        conditions = Conditions(cores=self.machine.usable_cores)
        return Offer([Part(_NAME, Role.OTHER, _SUMMARY, None, changes, conditions)])

    def arithmetic(self, part: Part) -> Arithmetic:
        return Arithmetic.SAME

    def prospect(self, part: Part, evidence: Evidence) -> Prospect:
        return parallel_prospect(self.machine, evidence)
