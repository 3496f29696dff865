"""The GPUs that a target can be tuned on, and their clocks."""

import contextlib
import re
import statistics
from pathlib import Path

from hostfit.hwinfo import Accelerator, Machine

PCI_DEVICES = Path("/sys/bus/pci/devices")

_BUSY_PERCENT = 50


def usable_gpus(machine: Machine, architecture: str) -> list[Accelerator]:
    return [
        each
        for each in machine.accelerators
        if each.gfx == architecture and each.index is not None
        if each.visible is not False and each.accessible is not False
    ]


class Clock:
    """Samples a GPU's clock through amdgpu's files. While Tensile compiles, the GPU is idle."""

    def __init__(self, gpu: Accelerator) -> None:
        # The partitions of one GPU differ in the function at the end of the address.
        self._folder = PCI_DEVICES / re.sub(r"\.\d$", ".0", gpu.pci_address or "none")
        self._busy: list[float] = []

    def sample(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            if int((self._folder / "gpu_busy_percent").read_text()) >= _BUSY_PERCENT:
                self._busy += self._read()

    @property
    def under_load(self) -> float | None:
        """In MHz, or None if the GPU was never seen busy."""
        return statistics.median(self._busy) if self._busy else None

    def _read(self) -> list[float]:
        for path in self._folder.glob("hwmon/hwmon*/freq1_input"):
            return [int(path.read_text()) / 1e6]
        levels = (self._folder / "pp_dpm_sclk").read_text()
        return [*map(float, re.findall(r"(?i)(\d+)mhz *\*", levels))]
