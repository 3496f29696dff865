"""A *layer* is weights that were used again and again, and could be watched for writes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...doors.ledger import CallKey, Trace, Traced
from ...doors.pytorch.extension import Copy
from ...gemm import Number
from ...host.families import narrow_types, panel_types

CALLS, _WATCHES, _LOSSLESS_TYPES, _CHECKSUM = range(4)  # the notes of `recording.h`


@dataclass(frozen=True)
class Layer:
    fingerprint: int
    checksum: int
    key: CallKey  # of a call with one row
    lossless: Number | None  # the type in which a copy loses nothing
    errors: Mapping[Number, float]  # of each copy, the largest on the activations that it met

    def bytes_in(self, number: Number) -> int:
        return self.key.size.m * self.key.size.k * number.bytes


@dataclass(frozen=True)
class Recording:
    calls: Sequence[Traced]  # those that took longest first
    layers: Sequence[Layer]

    @classmethod
    def of(cls, trace: Trace) -> "Recording":
        errors: dict[int, dict[Number, float]] = {row.layer: {} for row in trace.layers}
        for row in trace.layers:
            if row.copy and row.notes[0]:
                known = errors[row.layer].get(row.copy, 0)
                errors[row.layer][row.copy] = max(known, (row.notes[0] - 1) / 1e9)
        layers = {
            row.layer: Layer(
                row.layer, row.notes[_CHECKSUM], row.key, _lossless(row), errors[row.layer]
            )
            for row in trace.layers
            # Weights that are made anew for every call or two, as under autocast, are no layer's.
            if not row.copy and 0 < 2 * row.notes[_WATCHES] <= row.notes[CALLS]
        }
        own = (row for row in (*trace.rows, *trace.handed_on) if not row.library)
        return cls(sorted(own, key=lambda row: -row.seconds), [*layers.values()])

    @property
    def seconds(self) -> float:
        """The time in products."""
        return sum(each.seconds for each in self.calls if not each.key.is_attention)

    @property
    def weight_bytes(self) -> int:
        return sum(each.bytes_in(each.key.size.type) for each in self.layers)


def _lossless(row: Traced) -> Number | None:
    return next(
        (n for n in narrow_types() if row.notes[_LOSSLESS_TYPES] >> n.traits.code & 1), None
    )


class Allowance(NamedTuple):
    """How far weights and activations may be rounded."""

    bits: int | None = None  # or no copy is made at all
    error: float = 0  # in each layer's results
    activation_bits: int | None = None

    @property
    def options(self) -> str:
        more = f" --activations {self.activation_bits}" if self.activation_bits else ""
        return f"--weights {self.bits or 'exact'}{more}"

    def types_for(self, layer: Layer) -> list[Number]:
        """Return those that are allowed, from the least rounding to the most.

        Of the types that are widened, only the most exact of each narrower width counts.
        """
        own, best = layer.key.size.type.bytes, dict[int, Number]()
        for each in sorted(
            narrow_types(), key=lambda n: (n is not layer.lossless, n.traits.rounding)
        ):
            if self.bits and self.bits <= 8 * each.bytes < 8 * own:
                best.setdefault(each.bytes, each)
        fewest = max(self.bits or math.inf, self.activation_bits or math.inf)
        in_panels = (each for each in panel_types() if fewest <= 8 * each.bytes)
        return sorted([*best.values(), *in_panels], key=lambda each: -each.bits)

    def copies_to_measure(self, recording: Recording) -> list[Copy]:
        return [
            Copy(layer.fingerprint, number, float(number is not layer.lossless))
            for layer in recording.layers
            for number in self.types_for(layer)
        ]
