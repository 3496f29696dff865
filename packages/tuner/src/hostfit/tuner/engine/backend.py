"""What the engine asks of a backend.

A *kernel* is a frozen dataclass of whole numbers, switches and enums. Outside its backend it is
only text, its *spelling*. A *toolchain* is what one machine compiles with and runs on, and a
*runner* uses it to try kernels.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from hostfit.datafiles import convert
from hostfit.hwinfo import Machine

from ..gemm import Number, Size
from .racing import Standing
from .trials import Trial

if TYPE_CHECKING:
    from .search import Space

K = TypeVar("K")


@dataclass(frozen=True)
class KernelsToTry(Generic[K]):
    """What there is to try for one size."""

    space: "Space[K]"
    hints: list[K]  # those of its kernels that resemble other sizes' winners
    gap: str = ""  # which kernels are missing from the space, and why


class KernelRunner(Protocol[K]):
    @property
    def kind(self) -> Any:
        """The class of its kernels."""

    @property
    def fallback(self) -> K | None:
        """What an untuned size gets, if that is a kernel. It runs in every final race."""

    def warm_up(self, sizes: Iterable[Size]) -> None:
        """Do what the first trial would otherwise wait for."""

    def candidates(self, size: Size, winners: Sequence[tuple[Size, K]]) -> KernelsToTry[K]:
        """`winners` are those of similar sizes."""

    def trial(self, size: Size, kernel: K, best: float) -> Trial:
        """Whatever goes wrong with a kernel is its verdict."""

    def race(
        self, size: Size, kernels: Sequence[K], seconds: float, favourite: int | None
    ) -> Standing | None:
        """Return the fastest kernel that is also right with other scalars."""

    def verify(self, library: Path, size: Size) -> str | None:
        """Return what a built library gets wrong at a size, if anything."""

    def baseline(self) -> str | None:
        """Name the library to compare with."""

    def compare(self, library: Path, size: Size, seconds: float) -> list[float]:
        """Return the seconds of a built library, then those of the baseline's GEMM and GEMV."""

    def peak(self, number: Number) -> float | None:
        """Return the most floating-point operations in a second, if that can be measured."""


class Toolchain(Protocol):
    @property
    def threads(self) -> int:
        """The cores that one timing takes."""

    @property
    def gpus(self) -> Sequence[str]:
        """The UUIDs of those that it can time on, one at a time. A CPU's toolchain has none."""

    @property
    def identity(self) -> Mapping[str, str]:
        """The facts that a logic file is tied to."""

    @property
    def compiler_name(self) -> str: ...

    @property
    def context(self) -> str:
        """A digest of what turns a kernel into machine code, and of how that is timed."""

    def open_runner(
        self, folder: Path, jobs: int, gpu: str | None = None
    ) -> AbstractContextManager[KernelRunner[Any]]: ...


ToolchainFinder = Callable[
    [Machine], Toolchain
]  # it can be pickled, and so be sent to another machine


def spell(kernel: object) -> str:
    """Return the inside of a YAML mapping, as a logic file has it."""
    values = ((name, getattr(value, "value", value)) for name, value in vars(kernel).items())
    return ", ".join(f"{name}: {str(value).lower()}" for name, value in values)


@lru_cache(maxsize=1024)
def read_kernel(kind: Any, spelling: str, where: str = "a stored kernel") -> Any:
    return convert(kind, dict(pair.split(": ") for pair in spelling.split(", ")), where)
