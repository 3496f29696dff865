"""The facts about one CPU core that shape kernels."""

from dataclasses import dataclass, replace

from hostfit.hwinfo import Machine, VectorUnit

from ..gemm import Number
from ..gemm.numbers import Types
from .families import Family, choose_families, narrow_types, panel_types, sum_types

BLAS_TYPES = tuple(map(Types.of, sum_types()))  # those of the standard routines
STORAGE_BITS = max(each.traits.code for each in Number).bit_length()
PANEL_LINES, MOST_PANELS, MOST_PANEL_COLUMNS = 16, 4, 12  # as in panels.h


@dataclass(frozen=True)
class Core:
    unit: VectorUnit
    # Where sizes are hidden, as in many ARM virtual machines, the search corrects these guesses.
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    number: Number = Number.F32
    numbers: tuple[Number, ...] = tuple(Number)  # all that the library is to have kernels for
    families: tuple[Family, ...] = choose_families(lambda family: not family.needs)

    @classmethod
    def of(cls, machine: Machine, unit: VectorUnit) -> "Core":
        l1, l2 = machine.cache_bytes("L1d"), machine.cache_bytes("L2")
        return cls(unit, l1 or cls.l1_bytes, l2 or cls.l2_bytes)

    def with_number(self, number: Number) -> "Core":
        return replace(self, number=number)

    def family_of(self, number: Number) -> Family:
        return next(each for each in self.families if number in each.numbers)

    @property
    def needs(self) -> tuple[str, ...]:
        """Where one is lacking, some of the library's types are multiplied by plain loops."""
        own = (name for each in self.numbers for name in self.family_of(each).needs)
        return tuple(dict.fromkeys([*self.unit.needs, *own]))

    @property
    def compiler_flags(self) -> tuple[str, ...]:
        return sum((each.compiler_flags for each in self.families), self.unit.compiler_flags)

    @property
    def narrow_types(self) -> tuple[Number, ...]:
        own = tuple(each for each in narrow_types() if each.traits.sums is self.number)
        return own if set(own) & set(self.numbers) or self.panel_types else ()

    @property
    def panel_types(self) -> tuple[Number, ...]:
        return tuple(n for n in panel_types() if n in self.numbers and n.traits.sums is self.number)

    @property
    def lanes(self) -> int:
        return self.unit.bits // 8 // self.number.bytes

    @property
    def l1_numbers(self) -> int:
        return self.l1_bytes // self.number.bytes

    @property
    def l2_numbers(self) -> int:
        return self.l2_bytes // self.number.bytes

    def holds(self, rows: int, cols: int) -> bool:
        """Whether a tile fits: its sums, its shorter side, and one vector of the longer side."""
        return rows * cols + min(rows, cols) + 1 <= self.unit.registers

    def holds_panels(self, panels: int, cols: int) -> bool:
        """Likewise for whole numbers. Without an instruction that adds, products need one more."""
        rows = panels * PANEL_LINES // self.lanes
        is_allowed = panels <= MOST_PANELS and cols <= MOST_PANEL_COLUMNS
        return is_allowed and rows * cols + rows + 2 <= self.unit.registers
