"""AMD GPUs. Each node of the compute driver, KFD, is a device: a whole card or a partition."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..files import Files, whole_number
from .devices import DISPLAY, PROCESSING, Accelerator, Function
from .masks import Repeat, Rules, counted, marked

_NODES = "sys/class/kfd/kfd/topology/nodes"
_DEVICE_HEAPS = (1, 2)  # frame buffer, public and private

_ROCR = Rules(Repeat.ENDS)
_HIP = Rules(Repeat.IGNORED, index="(0|[1-9][0-9]{0,8})")

# Tensile's names for the architectures, which start its logic files' names.
_TENSILE = {
    "gfx803": "r9nano",
    "gfx900": "vega10",
    "gfx906": "vega20",
    "gfx908": "arcturus",
    "gfx90a": "aldebaran",
    "gfx942": "aquavanjaram942",
    "gfx1010": "navi10",
    "gfx1011": "navi12",
    "gfx1012": "navi14",
    "gfx1030": "navi21",
    "gfx1031": "navi22",
    "gfx1032": "navi23",
    "gfx1034": "navi24",
    "gfx1035": "rembrandt",
    "gfx1100": "navi31",
    "gfx1101": "navi32",
    "gfx1102": "navi33",
    **{name: name for name in ("gfx950", "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201")},
}
# Kernels that lack gfx_target_version name the chip, mostly as Tensile does.
_CHIPS = {chip: gfx for gfx, chip in _TENSILE.items()} | {"sienna_cichlid": "gfx1030"}
_CHIPS |= dict.fromkeys(("fiji", "polaris10", "polaris11", "polaris12"), "gfx803")


def read(files: Files, bus: list[Function], masks: Mapping[str, str]) -> list[Accelerator]:
    cards = {
        each.address: each.accelerator(files, "amd", "amdgpu")
        for each in bus
        if each.vendor == 0x1002 and each.base_class(files) in (DISPLAY, PROCESSING)
    }
    devices = list(_nodes(files, cards))
    taken = {device.pci_address for device in devices}
    # ROCm cannot use a card that has no node. In a container, another's node is unreadable.
    devices += [replace(cards[at], accessible=False) for at in cards if at not in taken]
    ids = [device.uuid for device in devices]
    picked = _ROCR.pick(masks.get("ROCR_VISIBLE_DEVICES"), counted(devices), ids)
    names = "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"
    second = next((masks[name] for name in names if name in masks), None)
    return marked(devices, _HIP.pick(second, picked, ids))


def _nodes(files: Files, cards: Mapping[str, Accelerator]) -> Iterator[Accelerator]:
    first_locations: dict[object, int] = {}
    for node in files.numbered(_NODES, ""):
        path = f"{_NODES}/{node}"
        said = _properties(files, path)
        if not said.get("simd_count"):
            continue
        address = None
        if "location_id" in said:
            # A partition's number is added to its card's location, and they share a unique id.
            card = (
                said.get("unique_id") or path,
                said.get("domain"),
                said["location_id"] >> 3 & 0x1FFF,
            )
            location = first_locations.setdefault(card, said["location_id"] & 0xFFFF)
            address = f"{said.get('domain', 0):04x}:{location >> 8:02x}:{location >> 3 & 31:02x}."
            exact = f"{address}{location & 7}"
            address = f"{address}0" if exact not in cards and f"{address}0" in cards else exact
        gfx = _gfx(said.get("gfx_target_version")) or _CHIPS.get(files.text(f"{path}/name"))
        nodes = ["dev/kfd", f"dev/dri/renderD{said.get('drm_render_minor')}"]
        yield replace(
            cards.get(address or "") or Accelerator("amd", address),
            device_id=f"0x{said['device_id']:04x}" if "device_id" in said else None,
            driver="amdgpu",
            driver_loaded=True,
            accessible=files.can_open(nodes[0])
            and files.can_open(nodes["drm_render_minor" in said]),
            uuid=f"GPU-{said['unique_id']:016x}" if said.get("unique_id") else None,
            memory_bytes=_memory(files, path) or said.get("local_mem_size") or None,
            gfx=gfx,
            compute_units=said["simd_count"] // said["simd_per_cu"]
            if said.get("simd_per_cu")
            else None,
            tensile_target=_TENSILE.get(gfx or ""),
        )


def _properties(files: Files, folder: str) -> dict[str, int]:
    numbers = {
        k: whole_number(text) for k, text in files.fields(f"{folder}/properties", " ").items()
    }
    return {key: number for key, number in numbers.items() if number is not None}


def _memory(files: Files, node: str) -> int:
    folder = f"{node}/mem_banks"
    banks = (_properties(files, f"{folder}/{bank}") for bank in files.numbered(folder, ""))
    return sum(
        bank.get("size_in_bytes", 0) for bank in banks if bank.get("heap_type") in _DEVICE_HEAPS
    )


def _gfx(version: int | None) -> str | None:
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None
