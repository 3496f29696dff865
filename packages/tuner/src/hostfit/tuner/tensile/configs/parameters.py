"""From a solution in a logic file back to the parameters that a configuration gives for it.

A solution also holds all that Tensile derived, and Tensile stops at a parameter that it does not
know. The names and defaults here are those of its Common.py, in ROCm 5.2 and in version 4.44.
"""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from .conditions import Parameters


def _with_default(value: object, names: str) -> dict[str, object]:
    return dict.fromkeys(names.split(), value)


_OFF, _NO_DEFAULT = object(), object()  # "off" is 0, false or empty
_IN_ALL_VERSIONS = {
    **_with_default(
        _OFF,
        """1LDSBuffer AssertAlphaValue AssertBetaValue AssertCEqualsD AssertSizeEqual
        AssertSizeGreaterThan AssertSizeLessThan AssertSizeMultiple AssertStrideAEqual
        AssertStrideBEqual AssertStrideCEqual AssertStrideDEqual AtomicAddC DirectToVgprA
        DirectToVgprB DisableVgprOverlapping FractionalLoad GlobalSplitUWorkGroupMappingRoundRobin
        GroupLoadStore InterleaveAlpha LdcEqualsLdd LoopDoWhile MIArchVgpr MatrixInstruction
        MinVgprNumber NonTemporalA NonTemporalB NonTemporalC NonTemporalD NumElementsPerBatchStore
        PackBatchDims PackSummationDims PersistentKernel PersistentKernelAlongBatch
        PrefetchAcrossPersistent PrefetchAcrossPersistentMode ReplacementKernel SourceSwap
        StaggerUMapping StoreCInUnroll StoreCInUnrollExact StoreCInUnrollPostLoop StorePriorityOpt
        StoreRemapVectorWidth StoreSyncOpt SuppressNoLoadLoop TransposeLDS UnrollIncIsDepthU
        UnrollMemFence UseInstOffsetForGRO WaveSeparateGlobalReadA WaveSeparateGlobalReadB""",
    ),
    **_with_default(
        1,
        """AggressivePerfMode AssertFree0ElementMultiple AssertFree1ElementMultiple
        AssertSummationElementMultiple BufferLoad BufferStore DepthULdsDivisor ExpandPointerSwap
        GlobalRead2A GlobalRead2B GlobalReadCoalesceGroupA GlobalReadCoalesceGroupB
        GlobalReadCoalesceVectorA GlobalReadCoalesceVectorB GlobalReadPerMfma GlobalSplitU
        GlobalSplitUSummationAssignmentRoundRobin InnerUnroll LocalDotLayout LocalRead2A LocalRead2B
        LocalWrite2A LocalWrite2B LoopTail NumLoadsCoalescedA NumLoadsCoalescedB OptNoLoadLoop
        OptPreLoopVmcnt PackFreeDims PrefetchGlobalRead PrefetchLocalRead ScheduleGlobalRead
        ScheduleIterAlg ScheduleLocalWrite StoreCInUnrollInterval Use64bShadowLimit""",
    ),
    **_with_default(
        -1,
        """GlobalReadVectorWidth LocalReadVectorWidth LocalWritePerMfma StoreVectorWidth
        UseSgprForGRO VectorStore VectorWidth""",
    ),
    **_with_default(
        _NO_DEFAULT,
        "DepthU EdgeType KernelLanguage LdsPadA LdsPadB ThreadTile WorkGroup WorkGroupMapping",
    ),
    **{"GlobalSplitUAlgorithm": "SingleBuffer", "MagicDivAlg": 2, "MaxOccupancy": 40},
    **{"MaxVgprNumber": 256, "PackGranularity": 2, "StaggerU": 32, "StaggerUStride": 256},
    **{"WavefrontSize": 64, "WorkGroupMappingType": "B"},
}
_ONLY_OLD = _with_default(_OFF, "DirectToLds LdsBlockSizePerPad")
# Old versions derive these, so any solution may have them.
_NEW_AND_ONCE_DERIVED = {
    **_with_default(_OFF, "DirectToLdsA DirectToLdsB UnrollMajorLDSA UnrollMajorLDSB"),
    **_with_default(-1, "GlobalLoadVectorWidthA GlobalLoadVectorWidthB"),
    **_with_default(-1, "LdsBlockSizePerPadA LdsBlockSizePerPadB"),
}
_ONLY_NEW = {
    **_with_default(
        _OFF,
        """ClusterLocalRead DelayRemainingArguments ExtraLatencyForLR ExtraMiLatencyLeft
        GlobalSplitUAtomicAdd PreloadKernelArguments StreamK StreamKAtomic StreamKXCCMapping
        ThreadSeparateGlobalReadA ThreadSeparateGlobalReadB VgprForLocalReadPacking""",
    ),
    **_with_default(-1, "AssertAIGreaterThanEqual AssertAILessThanEqual VectorWidthB"),
    **{"ForceStoreSC1": "Auto", "MinKForGSU": 256},
}
_ALL = _IN_ALL_VERSIONS | _ONLY_OLD | _NEW_AND_ONCE_DERIVED | _ONLY_NEW
NAMES = tuple(_ALL)
_LARGEST_THREAD_TILE = 252


def parameters_of(solution: Parameters) -> dict[str, Any]:
    """Return those that do not have their default, in any version of Tensile."""
    values = {
        key: value
        for key, value in sorted(solution.items(), key=lambda pair: str(pair[0]))
        if key in _ALL and (value if _ALL[key] is _OFF else value != _ALL[key])
    }
    if values.get("StaggerUStride") == 0:  # what Tensile leaves where it turns staggering off
        del values["StaggerUStride"]
    problem = solution.get("ProblemType")
    if isinstance(problem, dict) and problem.get("TLUA") and problem.get("TLUB"):
        values.pop("TransposeLDS", None)  # it has no effect there, and is rejected
    if "MIBlock" in solution and max(values.get("ThreadTile", [0])) > _LARGEST_THREAD_TILE:
        waves = *solution["MIWaveTile"], *solution["MIWaveGroup"]
        values["MatrixInstruction"] = [*solution["MIBlock"][:5], *waves]
        del values["ThreadTile"]
    return values


def can_be_configured(solution: Parameters, data_type: str, architecture: str) -> bool:
    """rocBLAS has kernels that were written by hand, or before a rule that now rejects them."""
    has_ecc = architecture.startswith("gfx9") and architecture != "gfx900"
    is_narrow = data_type in ("H", "B") and solution.get("KernelLanguage") == "Assembly"
    loads_halves = 1 in (solution.get(f"GlobalLoadVectorWidth{name}") for name in "AB")
    depth, prefetch = solution.get("DepthU", 1), solution.get("PrefetchLocalRead", 1)
    rounds = solution.get("LoopIters") if solution.get("EnableMatrixInstruction") else None
    return not (
        solution.get("CustomKernelName")
        or (has_ecc and is_narrow and loads_halves)
        or (solution.get("FractionalLoad") and depth.bit_count() != 1)
        or (rounds and prefetch > 1 and prefetch % rounds == 0)
    )


def known_to(tensile: Path) -> set[str]:
    """Return the parameters that a checkout lists, or none if it lists them in another way."""
    path = tensile / "Tensile/Common.py"
    text = path.read_text(errors="replace") if path.is_file() else ""
    listing = re.search(r"(?ms)^validParameters = \{.*?^defaultBenchmarkCommonParameters", text)
    return set(re.findall(r'(?m)^\s*"(\w+)"\s*:', listing[0] if listing else ""))


def for_version(parameters: Parameters, known: Container[str]) -> Parameters:
    """With no names known, return what any Tensile takes that could have made the kernel."""
    if known:
        return {key: value for key, value in parameters.items() if key in known}
    is_new = not parameters.keys().isdisjoint(_ONLY_NEW)
    unknown = _ONLY_OLD if is_new else _ONLY_OLD | _NEW_AND_ONCE_DERIVED
    return {key: value for key, value in parameters.items() if key not in unknown}
