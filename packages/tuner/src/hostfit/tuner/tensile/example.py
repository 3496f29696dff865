"""A tiny made-up rocBLAS tree and tuning result, for trying the stages with no AMD software.

The solutions have too few parameters for Tensile to build, and the speeds were not measured.
"""

from pathlib import Path

from ..gemm import Call, Size, Workload
from .checkouts import LOGIC
from .logic import pieces
from .logic.provenance import MADE_UP
from .logic.trees import RESULTS_FOLDER
from .logic.units import Rate
from .target import TensileTarget

SCLK = 1000.0
LABEL = "This is a made-up example: its kernels and speeds describe no real GPU."

_PROBLEM = {
    "OperationType": "GEMM",
    "DataType": 0,
    "TransposeA": False,
    "TransposeB": False,
    "IndexAssignmentsA": [0, 3, 2],
    "IndexAssignmentsB": [3, 1, 2],
    "NumIndicesC": 3,
    "TotalIndices": 4,
    "UseBeta": True,
}
# Each size has the side of its kernel's tile, and its speed. rocBLAS's are in percent of peak.
_IN_ROCBLAS = {256: (32, 11.5), 1024: (64, 48.0), 4096: (128, 91.0)}
# Of the tuner's, one size is faster, one slower and one new.
_TUNED = {1024: (96, 63.802), 4096: (64, 83.984), 2048: (96, 80.729)}


def workload() -> Workload:
    sizes = Workload(is_counted=True)
    for length, calls in zip(_TUNED, (300, 2, 20), strict=True):
        sizes.add(Call(Size(length, length, length), calls=calls))
    return sizes


def speeds(length: int, target: TensileTarget) -> tuple[float, float]:
    """Return a size's made-up GFLOPS under rocBLAS's library, and under the new one."""
    old = _IN_ROCBLAS[min(_IN_ROCBLAS, key=lambda each: abs(each - length))][1]
    new = max(old, _TUNED.get(length, (0, old))[1])
    return round(old * _peak(target) / 100, 0), round(new * _peak(target) / 100, 0)


def _peak(target: TensileTarget) -> float:
    rate = target.hardware and target.hardware.rate("S", Rate.VECTOR)
    return SCLK / 1000 * rate * target.hardware.compute_units if rate and target.hardware else 100


def write_example(folder: Path, target: TensileTarget) -> None:
    """Write `rocBLAS/` and `make/` under a folder."""
    name = f"{target.schedule}_Cijk_Ailk_Bljk_SB.yaml"
    # They are written in GFLOPS, as the tuner writes them, if the GPU's peak is known.
    peak = _peak(target)
    tuned = {n: (tile, round(share * peak / 100, 0)) for n, (tile, share) in _TUNED.items()}
    for place, sizes in (
        (f"rocBLAS/{LOGIC}/asm_full/{target.schedule}", _IN_ROCBLAS),
        (f"rocBLAS/{LOGIC}/archive", _IN_ROCBLAS),
        (f"make/{RESULTS_FOLDER}", tuned),
    ):
        (folder / place).mkdir(parents=True)
        text = f"# {LABEL}\n# {MADE_UP}\n{pieces.dump(_document(target, sizes))}"
        (folder / place / name).write_text(text)


def _document(target: TensileTarget, sizes: dict[int, tuple[int, float]]) -> list[object]:
    tiles = sorted({tile for tile, _ in sizes.values()})
    solutions = [
        {
            "SolutionIndex": index,
            "SolutionNameMin": f"Example_MT{tile}x{tile}",
            "MacroTile0": tile,
            "MacroTile1": tile,
            "ThreadTile": [tile // 16, tile // 16],
            "LdcEqualsLdd": True,
            "ProblemType": _PROBLEM,
        }
        for index, tile in enumerate(tiles)
    ]
    rows = [[[n, n, 1, n], [tiles.index(tile), speed]] for n, (tile, speed) in sizes.items()]
    header = [{"MinimumRequiredVersion": "4.33.0"}, target.schedule, target.architecture]
    return [*header, ["Device 0000"], _PROBLEM, solutions, [2, 3, 0, 1], rows, None]
