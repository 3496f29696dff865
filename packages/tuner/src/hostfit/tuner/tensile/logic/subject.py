"""What a logic file describes, whatever it is called.

File names do not tell: type codes were renamed (`HBH` became `HHS_BH`), and namesakes in subfolders
describe other things. Two files can be merged when their subjects are equal.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

DATA_TYPES = ("S", "D", "C", "Z", "H", "4xi8", "I", "B", "I8", "X", "F8", "B8", "F8B8", "B8F8")

_SINGLE, _HALF, _BFLOAT16 = (DATA_TYPES.index(name) for name in "SHB")

# A problem type's keys grow with Tensile's version. Any key tells problems apart, even one that is
# not known here, except these: they follow from the others, or select no kernel.
_DERIVED = re.compile(
    r"AssignedDerivedParameters|Index(0|1|01[AB]|Unroll[ABM]?|AssignmentLD[ABC])"
    r"|IndexAssignments(LD|Metadata)|Indices(Batch|Free|Summation)|TotalIndices"
    r"|NumIndices(Batch|Free|LD|Summation)|TLU[AB]|Tensor[01]|Tile[AB]|Transpose[AB]|Batched"
    r"|DataTypeMetadata|UseInitialStrides|SilentHighPrecisionAccumulate|AllowNoFreeDims"
    r"|TileAwareSelection|BetaOnlyUseBias"
)
_TYPE_KEYS = ("DataType", "DestDataType", "ComputeDataType")
# What an absent key means, unless that is "off" or follows from the types.
_DEFAULTS = {
    "OperationType": "GEMM",
    "UseBeta": True,
    "StridedBatched": True,
    "Fp32toFp8SWClip": True,
    "SupportUserArgs": True,
    "BiasSrc": "D",
    "ActivationType": "none",
}
# Each of these counts only where the key after it is on.
_DETAILS = {
    "DataTypeE": "UseE",
    "DataTypeAmaxD": "OutputAmaxD",
    "ActivationComputeDataType": "Activation",
    "BiasDataTypeList": "UseBias",
    "BiasSrc": "UseBias",
}


@dataclass(frozen=True)
class Subject:
    schedule: str
    architecture: str
    compute_units: int | None  # these two are set where the file is for only some chips
    is_apu: bool | None
    types: tuple[object, ...]  # input, output and compute
    features: tuple[tuple[str, str], ...]
    per_cu: bool  # measured on one compute unit
    matching: tuple[str, ...]  # the later elements: Fp16AltImpl, Equality and the like

    @property
    def data_type(self) -> str:
        is_xf32 = ("F32XdlMathOp", str(DATA_TYPES.index("X"))) in self.features
        return "X" if is_xf32 else type_name(self.types[0])

    @property
    def is_equality(self) -> bool:
        """Whether the file serves only its own sizes. Any other lends its kernels to all."""
        return "Equality" in self.matching

    @property
    def for_any_chip(self) -> "Subject":
        """That of the general file, which has no limit to some chips or to its own sizes."""
        matching = tuple(each for each in self.matching if each != "Equality")
        return replace(self, compute_units=None, is_apu=None, matching=matching)

    def may_be(self, other: "Subject") -> bool:
        """Compare what the first elements of two files say, apart from the schedule's name."""
        return other == replace(
            self, schedule=other.schedule, per_cu=other.per_cu, matching=other.matching
        )

    def difference_from(self, other: "Subject") -> str:
        mine, theirs = self._words(), other._words()
        keys = (key for key in {**mine, **theirs} if mine.get(key) != theirs.get(key))
        return "; ".join(
            f"its {key} is {mine.get(key) or 'unset'}, not {theirs.get(key) or 'unset'}"
            for key in keys
        )

    def _words(self) -> dict[str, object]:
        return {
            "schedule": self.schedule,
            "architecture": self.architecture,
            "CUCount": self.compute_units,
            "IsAPU": None if self.is_apu is None else str(self.is_apu),
            "data type": "/".join(map(type_name, self.types)),
            "measurement": "per compute unit" if self.per_cu else "for the whole device",
            "matching": " ".join(self.matching),
            **dict(self.features),
        }


def type_name(code: object) -> str:
    return dict[object, str](enumerate(DATA_TYPES)).get(code, str(code))


def describe(
    schedule: str, device: Any, problem: Mapping[str, Any], rest: Sequence[Any]
) -> Subject:
    """Return the subject of a file from its elements 1, 2 and 4, and those from 10 on."""
    if not isinstance(device, dict):
        device = {"Architecture": device}
    data = problem["DataType"]
    output = problem.get("DestDataType", data)
    compute = problem.get("ComputeDataType", output)
    if problem.get("HighPrecisionAccumulate") and compute in (_HALF, _BFLOAT16):
        compute = _SINGLE  # as Tensile itself reads files from before the renaming
    count, is_apu = device.get("CUCount"), device.get("IsAPU")
    return Subject(
        schedule=schedule,
        architecture=str(device.get("Architecture")),
        compute_units=count if isinstance(count, int) else None,
        is_apu=None if is_apu is None else bool(is_apu),
        types=tuple(
            each if isinstance(each, int) else str(each) for each in (data, output, compute)
        ),
        features=_features(problem, data, output, compute),
        per_cu=bool(rest) and rest[0] == "CUEfficiency",
        matching=tuple(str(value) for value in rest[1:] if value not in (None, False, "Euclidean")),
    )


def _features(
    problem: Mapping[str, Any], data: object, output: object, compute: object
) -> tuple[tuple[str, str], ...]:
    """Return the keys that tell problems apart, where they do not have their default."""
    defaults = _DEFAULTS | {"DataTypeA": data, "DataTypeB": data, "DataTypeE": output}
    defaults |= {"DataTypeAmaxD": compute, "ActivationComputeDataType": compute}
    features = {}
    for key, value in {"UseInitialStridesAB": problem.get("UseInitialStrides"), **problem}.items():
        if key in _TYPE_KEYS or _DERIVED.fullmatch(str(key)):
            continue
        if key in _DETAILS and not problem.get(_DETAILS[key]):
            continue
        if value != defaults[key] if key in defaults else value:
            # One file has 1 where another has true.
            features[str(key)] = "True" if value == 1 and "Type" not in str(key) else str(value)
    return tuple(sorted(features.items()))
