"""NVIDIA GPUs, from the bus, the driver's files and NVML. Any of the three may be all there is."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ..files import NVML, Fields, Files, whole_number
from .devices import ADDRESS, DISPLAY, Accelerator, Function, Instance, bus_order
from .masks import Repeat, Rules, are_alike, counted, marked

_DRIVER = "proc/driver/nvidia/gpus"
# CUDA reads the number that an entry starts with, so `1gpu` is 1.
_CUDA = Rules(Repeat.HIDES_ALL, index=r"\s*(?:\+|-(?=0+\b))?([0-9]{1,9})(?![0-9]).*")


def read(files: Files, bus: list[Function], masks: Mapping[str, str]) -> list[Accelerator]:
    on_bus = {e.address for e in bus if e.vendor == 0x10DE and e.base_class(files) == DISPLAY}
    in_driver = set(filter(ADDRESS.fullmatch, files.names(_DRIVER)))
    nvml = files.paragraphs(NVML)
    in_nvml = {entry["address"]: entry for entry in nvml if "address" in entry}
    devices = []
    for address in sorted(on_bus | in_driver | in_nvml.keys(), key=bus_order):
        device = Function(address, 0x10DE).accelerator(files, "nvidia", "nvidia")
        if address in in_driver:
            device = _with_driver(files, device)
        elif device.driver_loaded:
            # A container is shown the driver's folders for its own GPUs only.
            is_denied = in_driver or files.can_open("dev/nvidiactl") is False
            device = replace(device, accessible=False if is_denied else None)
        if address in in_nvml:
            device = _with_nvml(device, in_nvml[address], nvml)
        elif in_nvml and device.driver_loaded:
            device = replace(device, accessible=False)
        devices.append(device)
    return _masked(devices, masks)


def _with_driver(files: Files, device: Accelerator) -> Accelerator:
    said = files.fields(f"{_DRIVER}/{device.pci_address}/information")
    minor, uuid = whole_number(said.get("Device Minor")), said.get("GPU UUID", "")
    accessible = None if minor is None else files.can_open(f"dev/nvidia{minor}")
    return replace(
        device,
        driver="nvidia",
        driver_loaded=True,
        driver_version=device.driver_version or files.text("sys/module/nvidia/version") or None,
        accessible=False if said.get("GPU Excluded") == "Yes" else accessible,
        name=said.get("Model") if said.get("Model") not in ("", "Unknown") else None,
        uuid=uuid if re.fullmatch(r"GPU-[0-9a-f-]+", uuid) else None,  # `???` until it is opened
    )


def _with_nvml(device: Accelerator, said: Fields, nvml: list[Fields]) -> Accelerator:
    instances = (
        Instance(each.get("uuid"), each.get("name"), whole_number(each.get("memory_bytes")))
        for each in nvml
        if each.get("instance_of") == said["address"]
    )
    return replace(
        device,
        device_id=device.device_id or said.get("device_id"),
        driver_version=said.get("driver_version", device.driver_version),
        driver_loaded=True,
        accessible=True,
        name=said.get("name", device.name),
        uuid=said.get("uuid", device.uuid),
        memory_bytes=whole_number(said.get("memory_bytes")),
        compute_capability=said.get("compute_capability"),
        instances=tuple(instances),
    )


def _masked(devices: list[Accelerator], masks: Mapping[str, str]) -> list[Accelerator]:
    mask = masks.get("CUDA_VISIBLE_DEVICES")
    if mask and mask.lstrip().startswith("MIG-"):
        return _masked_by_instance(devices, [entry.strip() for entry in mask.split(",")])
    picked = _CUDA.pick(mask, counted(devices), [device.uuid for device in devices])
    by_id = bool(mask) and all(
        "GPU-" in entry for entry in str(mask).split(",")[: len(picked or ())]
    )
    # By default CUDA puts the fastest first, by a measure that it does not publish.
    ordered = by_id or masks.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or are_alike(devices)
    # Which instances of a visible GPU a program gets depends on the driver's version.
    return [
        replace(
            each, instances=tuple(replace(i, visible=each.visible and None) for i in each.instances)
        )
        for each in marked(devices, picked, ordered=ordered)
    ]


def _masked_by_instance(devices: list[Accelerator], entries: list[str]) -> list[Accelerator]:
    """An entry is an instance's id, or in the older form `MIG-GPU-id/slice/part` its GPU's."""
    among, picked, chosen = counted(devices), [], set()
    for entry in entries:
        older = entry.removeprefix("MIG-").partition("/")[0] if "/" in entry else None
        meant = [
            (at, instance)
            for at in among
            for instance in ((None,) if older else devices[at].instances)
            if ((instance or devices[at]).uuid or "").startswith(older or entry)
        ]
        if not meant and not all(devices[at].compute_capability for at in among):
            return marked(devices, None)  # only NVML knows the instances
        if len(meant) != 1:
            break
        picked += [] if meant[0][0] in picked else [meant[0][0]]
        chosen.add(meant[0][1])
    return [
        replace(
            each,
            instances=tuple(
                replace(i, visible=i in chosen or (each.visible and None in chosen and None))
                for i in each.instances
            ),
        )
        for each in marked(devices, picked)
    ]
