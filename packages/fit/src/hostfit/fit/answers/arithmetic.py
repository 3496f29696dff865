"""What a part can do to a program's numbers, which decides how its runs are judged."""

import enum
from collections.abc import Iterable


class Arithmetic(enum.IntEnum):
    """In the order of how much may change."""

    SAME = enum.auto()  # as with an allocator
    CHECKED = enum.auto()  # sums in another order, and each product that was checked was right
    REORDERED = enum.auto()  # as with other threads
    ROUNDED = enum.auto()
    UNKNOWN = enum.auto()  # as with a value from --try, which may do anything

    @classmethod
    def together(cls, kinds: Iterable["Arithmetic"]) -> "Arithmetic":
        """Checked kernels move the last digits anyway, so another order on top is no worse."""
        present = {cls.SAME, *kinds}
        return (
            cls.CHECKED
            if max(present) is cls.REORDERED and cls.CHECKED in present
            else max(present)
        )

    @property
    def is_trusted(self) -> bool:
        return self <= Arithmetic.CHECKED

    @property
    def needs_an_answer(self) -> bool:
        return self >= Arithmetic.ROUNDED

    @property
    def word(self) -> str:
        """Its name in a result, which knows three."""
        if self is Arithmetic.SAME:
            return "same"
        return "rounded" if self.needs_an_answer else "reordered"
