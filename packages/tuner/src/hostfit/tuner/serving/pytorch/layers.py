"""A *layer* is weights that were used again and again, and could be watched for writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hostfit.datafiles import counted

from ...doors.ledger import CallKey, Trace, Traced
from ...doors.pytorch.extension import Copy
from ...doors.pytorch.renewal import FEW_ROWS
from ...gemm import Number
from ...host.families import narrow_types

_CALLS, _WATCHES, _LOSSLESS_TYPES, _CHECKSUM = range(4)  # the notes of `recording.h`
_SHARE_TO_ADVISE = 0.25  # of the working phase
_SHARE_TO_ADVISE_LOSSLESS = 0.03  # it costs only memory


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
            if row.copy:
                known = errors[row.layer].get(row.copy, 0)
                errors[row.layer][row.copy] = max(known, (row.notes[0] - 1) / 1e9)
        layers = {
            row.layer: Layer(
                row.layer, row.notes[_CHECKSUM], row.key, _lossless(row), errors[row.layer]
            )
            for row in trace.layers
            # Weights that are made anew for every call or two, as under autocast, are no layer's.
            if not row.copy and 0 < 2 * row.notes[_WATCHES] <= row.notes[_CALLS]
        }
        own = (row for row in (*trace.rows, *trace.handed_on) if not row.library)
        return cls(sorted(own, key=lambda row: -row.seconds), [*layers.values()])

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.calls)

    @property
    def weight_bytes(self) -> int:
        return sum(each.bytes_in(each.key.size.type) for each in self.layers)


def _lossless(row: Traced) -> Number | None:
    return next(
        (n for n in narrow_types() if row.notes[_LOSSLESS_TYPES] >> n.traits.code & 1), None
    )


class Allowance(NamedTuple):
    """How far weights may be rounded."""

    bits: int | None = None  # or no copy is made at all
    error: float = 0  # in each layer's results

    def types_for(self, layer: Layer) -> list[Number]:
        """Return the most exact type of each narrower width that is allowed, the widest first."""
        own, best = layer.key.size.type.bytes, dict[int, Number]()
        for each in sorted(
            narrow_types(), key=lambda n: (n is not layer.lossless, n.traits.rounding)
        ):
            if self.bits and self.bits <= 8 * each.bytes < 8 * own:
                best.setdefault(each.bytes, each)
        return [best[width] for width in sorted(best, reverse=True)]

    def copies_to_measure(self, recording: Recording) -> list[Copy]:
        return [
            Copy(layer.fingerprint, number, float(number is not layer.lossless))
            for layer in recording.layers
            for number in self.types_for(layer)
        ]


def advice_on_weights(recording: Recording, products_share: float, cache_bytes: int) -> list[str]:
    """Narrower weights help where the time goes into reading them from beyond the cache."""
    few = (each for each in recording.calls if each.size.n <= FEW_ROWS)
    seconds = sum(each.seconds * each.notes[_CALLS] / each.calls for each in few)
    share = products_share * seconds / max(recording.seconds, 1e-9)
    if recording.weight_bytes <= cache_bytes:
        return []
    wide = [each for each in recording.layers if each.key.size.type is Number.F32]
    lossless, advice = [each for each in wide if each.lossless], []
    if lossless and share >= _SHARE_TO_ADVISE_LOSSLESS:
        mebibytes = sum(each.bytes_in(Number.F16) for each in lossless) / 2**20
        others = len(wide) - len(lossless)
        advice.append(
            f"The f32 weights of {counted(len(lossless), 'layer')} fit 16 bits exactly. There, "
            f"--weights 16 gains at no cost in accuracy, with {mebibytes:.3g} MiB more memory."
            + (f" It may also round {counted(others, 'other layer')}." if others else "")
        )
    if share >= _SHARE_TO_ADVISE:
        options = "--weights 16 or --weights 8" if len(lossless) < len(wide) else "--weights 8"
        advice.append(
            f"The command spends about {share:.0%} of its time in layers that get few rows at "
            f"once. There, {options} would probably help, at the price of rounded weights."
        )
    return advice
