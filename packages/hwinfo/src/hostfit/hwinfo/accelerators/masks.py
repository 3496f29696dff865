"""The variables that hide devices. Each vendor's runtime reads its list by rules of its own.

A runtime counts the devices that it can open. A *mask* then picks among those, and what it picks is
numbered anew from 0.
"""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .devices import Accelerator

VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "ZE_ENABLE_PCI_ID_DEVICE_ORDER",
    "ZE_FLAT_DEVICE_HIERARCHY",
    "ONEAPI_DEVICE_SELECTOR",
    "CN_VISIBLE_DEVICES",
    "MLU_VISIBLE_DEVICES",
    "XPU_VISIBLE_DEVICES",
)

# Positions in a vendor's list of devices, in the order that a program sees. None is "cannot tell".
Picked = list[int] | None


class Repeat(enum.Enum):
    """What a runtime does when a mask names a device twice."""

    HIDES_ALL = enum.auto()
    ENDS = enum.auto()
    IGNORED = enum.auto()


@dataclass(frozen=True)
class Rules:
    """A list of indices and unique prefixes of ids, which a bad entry ends."""

    repeat: Repeat
    index: str = r"\s*([0-9]{1,9})\s*"  # an expression for a whole entry
    id: str = r"\s*((?i:GPU-).+?)\s*"

    def pick(self, mask: str | None, among: Picked, ids: Sequence[str | None]) -> Picked:
        """Apply a mask to what an earlier one left. `ids` has one entry for each position."""
        if mask is None or among is None:
            return among
        picked: list[int] = []
        for entry in mask.split(","):
            if match := re.fullmatch(self.id, entry):
                meant = [at for at in among if (ids[at] or "").lower().startswith(match[1].lower())]
                if not meant and not all(ids[at] for at in among):
                    return None
            else:
                match = re.fullmatch(self.index, entry)
                meant = among[int(match[1]) :][:1] if match else []
            if len(meant) != 1:
                break
            if meant[0] not in picked:
                picked += meant
            elif self.repeat is not Repeat.IGNORED:
                return picked if self.repeat is Repeat.ENDS else []
        return picked


def counted(devices: Sequence[Accelerator]) -> list[int]:
    """Return the positions of the devices that a runtime counts."""
    return [
        at for at, each in enumerate(devices) if each.driver_loaded and each.accessible is not False
    ]


def marked(
    devices: Sequence[Accelerator], picked: Picked, *, ordered: bool = True
) -> list[Accelerator]:
    """Set `visible` and `index`. If the runtime's order is unknown, only all or none is certain."""
    among = counted(devices)
    if not ordered and picked and len(picked) < len(among):
        picked = None
    return [
        replace(
            device,
            visible=None if picked is None and at in among else at in (picked or ()),
            index=picked.index(at) if ordered and picked and at in picked else None,
        )
        for at, device in enumerate(devices)
    ]


def are_alike(devices: Sequence[Accelerator]) -> bool:
    """Tell whether the counted devices are of one model, so that a runtime keeps the bus order."""
    return len({(devices[at].device_id, devices[at].name) for at in counted(devices)}) <= 1
