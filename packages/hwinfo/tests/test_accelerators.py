"""Made-up machines, after the vendors' documents and sources. None was captured from a device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostfit.hwinfo import capture, probe, summarise
from hostfit.hwinfo.accelerators.masks import Repeat, Rules

UUIDS = [
    f"GPU-{start}-1111-2222-3333-444444444444" for start in ("aa110000", "aa220000", "bb330000")
]


def card(bus, vendor, device, kind, driver=None, **more):
    facts = {"vendor": hex(vendor), "device": hex(device), "class": f"0x{kind:04x}00"}
    facts |= {"numa_node": "-1"} | more | ({"driver": f"-> ../drivers/{driver}"} if driver else {})
    return {f"sys/bus/pci/devices/0000:{bus:02x}:00.0/{name}": facts[name] for name in facts}


def nvidia(*models):
    files = {}
    for at, model in enumerate(models):
        files |= card(at + 1, 0x10DE, model, 0x0302, "nvidia") | {f"dev/nvidia{at}": ""}
        files[f"proc/driver/nvidia/gpus/0000:{at + 1:02x}:00.0/information"] = (
            f"Model: \t\t NVIDIA {model}\nGPU UUID: \t {UUIDS[at]}\nDevice Minor: \t {at}\n"
        )
    return files


def amd(count):
    nodes = "sys/class/kfd/kfd/topology/nodes"
    files = {f"{nodes}/0/properties": "cpu_cores_count 8\nsimd_count 0", "dev/kfd": ""}
    for at in range(count):
        files |= card(at + 1, 0x1002, 0x738C, 0x1200, "amdgpu")
        files[f"dev/dri/renderD{128 + at}"] = ""
        files[f"{nodes}/{9 + at}/properties"] = (
            f"simd_count 480\nsimd_per_cu 4\ngfx_target_version 90008\ndevice_id {0x738C}\n"
            f"location_id {at + 1 << 8}\ndrm_render_minor {128 + at}\nunique_id {0xA1 + at << 56}"
        )
    return files


def seen(machine):
    """Each device's index, or else whether it is visible."""
    states = {True: "yes", False: "-", None: "?"}
    devices = machine.accelerators
    return " ".join(states[d.visible] if d.index is None else str(d.index) for d in devices)


@pytest.mark.cuda
def test_present_loaded_accessible_and_visible_are_kept_apart(machine):
    files = (
        nvidia(1, 1) | card(3, 0x10DE, 1, 0x0302, "nvidia") | card(4, 0x10DE, 1, 0x0300, "nouveau")
    )
    files |= card(5, 0x10DE, 1, 0x0300) | card(6, 0x10DE, 2, 0x0403, "snd_hda_intel")
    files |= card(7, 0x1A03, 0x2000, 0x0300, "ast") | card(8, 0x10DE, 3, 0x0680, "nvidia-nvswitch")
    devices = machine(files, CUDA_VISIBLE_DEVICES="1").accelerators
    assert [(d.driver, d.driver_loaded, d.accessible, d.visible) for d in devices] == [
        ("nvidia", True, True, False),
        ("nvidia", True, True, True),
        ("nvidia", True, False, False),
        ("nouveau", False, None, False),
        (None, False, None, False),
    ]


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("", "- - -"),
        ("2,0", "1 - 0"),
        ("0,2,-1,1", "0 - 1"),
        ("1, 7,0", "- 0 -"),
        ("1gpu,+2", "- 0 1"),
        ("0,1,0", "- - -"),
        ("NoDevFiles", "- - -"),
        (f"{UUIDS[2]},GPU-aa1", "1 - 0"),
        ("GPU-aa", "- - -"),
        ("MIG-12345678-1111-2222-3333-444444444444", "? ? ?"),
        (f"MIG-{UUIDS[1]}/1/0", "- 0 -"),
    ],
)
def test_cudas_mask(machine, tmp_path, mask, expected):
    files = nvidia(1, 1, 1)
    assert seen(machine(files, CUDA_VISIBLE_DEVICES=mask)) == expected
    # A snapshot replaces the ids, and its mask must still mean the same.
    machine(files | {"hostfit/masks": f"CUDA_VISIBLE_DEVICES: {mask}"})
    saved = capture(snapshot=machine.root)
    saved.write(tmp_path / "saved")
    assert seen(probe(tmp_path / "saved")) == expected
    assert "444444444444" not in str(saved.texts)


@pytest.mark.cuda
def test_a_container_counts_only_the_gpus_that_it_can_open(machine):
    files = nvidia(1, 1, 1)
    del files["dev/nvidia0"]
    assert seen(machine(files, CUDA_VISIBLE_DEVICES="0")) == "- 0 -"


@pytest.mark.cuda
def test_among_unlike_gpus_an_index_is_certain_only_in_bus_order(machine):
    files = nvidia(1, 2)
    assert seen(machine(files)) == "yes yes"
    assert seen(machine(files, CUDA_VISIBLE_DEVICES="0")) == "? ?"
    assert seen(machine(files, CUDA_VISIBLE_DEVICES="GPU-aa2")) == "- 0"
    assert seen(machine(files, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID")) == "0 -"


@pytest.mark.cuda
def test_this_shells_mask_does_not_reach_a_snapshot(machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert seen(machine(nvidia(1))) == "0"


@pytest.mark.cuda
@pytest.mark.parametrize("place", ["on the loader's path", "where WSL has it"])
def test_nvml_alone_is_enough_and_knows_mig(program, tmp_path, place):
    library, source = tmp_path / "libnvidia-ml.so.1", Path(__file__).with_name("nvml_stand_in.c")
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library]
    subprocess.run([program("cc"), *flags, source], check=True)
    code = f"""if True:
        import json, hostfit.hwinfo as h, hostfit.hwinfo.accelerators.nvml as nvml
        nvml._LIBRARIES = [{str(library) if "WSL" in place else library.name!r}]
        print(json.dumps([d for d in h.summarise(h.probe())["accelerators"] if d["accessible"]]))
    """
    environ = os.environ | {"CUDA_VISIBLE_DEVICES": "MIG-0000000e"}
    environ |= {} if "WSL" in place else {"LD_LIBRARY_PATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environ)
    new, old = (each for each in json.loads(output) if each["vendor"] == "nvidia")
    keys = ("pci_address", "device_id", "compute_capability", "memory_bytes", "visible")
    assert [new[key] for key in keys] == ["0000:10:00.0", "0x2330", "9.0", 80 << 30, True]
    assert [old[key] for key in keys] == ["0000:30:00.0", "0x2330", "6.0", None, False]
    assert [(each["name"], each["visible"]) for each in new["instances"]] == [
        ("Made-up 10", False),
        ("Made-up 14", True),
    ]


@pytest.mark.rocm
def test_an_amd_gpu_has_its_architecture_units_and_tensile_target(machine):
    files = amd(1)
    old = {key: text.replace("gfx_target_version", "x") for key, text in files.items()}
    for each in (files, old | {"sys/class/kfd/kfd/topology/nodes/9/name": "arcturus"}):
        (gpu,) = machine(each).accelerators
        assert (gpu.gfx, gpu.compute_units, gpu.tensile_target) == ("gfx908", 120, "arcturus")
        assert (gpu.pci_address, gpu.accessible) == ("0000:01:00.0", True)


@pytest.mark.rocm
def test_partitions_share_their_cards_address(machine):
    files, node = amd(1), "sys/class/kfd/kfd/topology/nodes/{}/properties"
    for at, location in ((10, 0x101), (11, 0x100 | 2 << 28)):
        files[node.format(at)] = files[node.format(9)].replace("id 256", f"id {location}")
    assert [gpu.pci_address for gpu in machine(files).accelerators] == ["0000:01:00.0"] * 3


@pytest.mark.rocm
@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"ROCR": "1", "CUDA": "1"}, "- - -"),
        ({"ROCR": "1", "CUDA": "0"}, "- 0 -"),
        ({"ROCR": "2,1", "HIP": "1", "CUDA": "0"}, "- 0 -"),
        ({"ROCR": "GPU-A3,0,0,1"}, "1 - 0"),
        ({"HIP": "0,0,2"}, "0 - 1"),
        ({"HIP": ""}, "- - -"),
    ],
)
def test_amds_masks_apply_one_after_the_other(machine, tmp_path, masks, expected):
    lines = "\n".join(f"{name}_VISIBLE_DEVICES: {value}" for name, value in masks.items())
    assert seen(machine(amd(3) | {"hostfit/masks": lines})) == expected
    capture(snapshot=machine.root).write(tmp_path / "saved")
    assert seen(probe(tmp_path / "saved")) == expected


@pytest.mark.rocm
def test_an_amd_card_whose_node_is_unreadable_is_present_but_closed(machine):
    files = amd(2) | {"sys/class/kfd/kfd/topology/nodes/9/properties": ""}
    assert [(gpu.pci_address[5:7], gpu.accessible) for gpu in machine(files).accelerators] == [
        ("02", True),
        ("01", False),
    ]


@pytest.mark.oneapi
@pytest.mark.parametrize(
    ("model", "masks", "expected"),
    [
        (0x56A0, {"ZE_AFFINITY_MASK": ""}, "0 1"),
        (0x56A0, {"ZE_AFFINITY_MASK": "7,1.0"}, "- 0"),
        (0x56A0, {"ONEAPI_DEVICE_SELECTOR": "level_zero:0"}, "0 -"),
        (0x56A0, {"ONEAPI_DEVICE_SELECTOR": "*:gpu"}, "0 1"),
        (0x56A0, {"ONEAPI_DEVICE_SELECTOR": "!opencl:*;cuda:0"}, "? ?"),
        (0x0BD5, {"ZE_AFFINITY_MASK": "1"}, "? ?"),
        (0x0BD5, {"ZE_AFFINITY_MASK": "1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}, "- 0"),
    ],
)
def test_intels_masks(machine, model, masks, expected):
    files = card(1, 0x8086, model, 0x0300, "i915") | card(2, 0x8086, model, 0x0380, "xe")
    assert seen(machine(files | card(3, 0x8086, 0x1572, 0x0200, "i40e"), **masks)) == expected


@pytest.mark.bang
def test_cambricon_cards_are_counted_without_their_virtual_functions(machine):
    files = card(1, 0xCABC, 0x370, 0x1200, "cambricon-pci-drv", numa_node="1")
    files |= card(2, 0xCABC, 0x370, 0x1200, "cambricon-pci-drv")
    files |= card(3, 0xCABC, 0x371, 0x1200, "cambricon-pci-drv", physfn="-> ../0000:01:00.0")
    files |= {"dev/cambricon_dev0": "", "dev/cambricon_dev1": ""}
    found = machine(files, MLU_VISIBLE_DEVICES="1")
    assert (seen(found), [each.numa_node for each in found.accelerators]) == ("- 0", [1, None])


@pytest.mark.kunlun
def test_kunlun_cards_are_known_by_device_and_may_hold_two_chips(machine):
    files = card(1, 0x1D22, 0x3684, 0x0780, "kunlun") | card(2, 0x1D22, 0x1380, 0x0100, "nvme")
    files |= card(3, 0x1D22, 0x3684, 0x0780, "vfio-pci") | {"dev/xpu0": ""}
    assert seen(machine(files)) == "0 -"
    assert seen(machine(files, XPU_VISIBLE_DEVICES="1")) == "- -"
    assert seen(machine(files | {"dev/xpu1": ""}, XPU_VISIBLE_DEVICES="1")) == "? -"


@given(st.sampled_from(Repeat), st.text("0123,-+ GPUa\n", max_size=12))
def test_any_mask_picks_each_counted_device_at_most_once(repeat, mask):
    picked = Rules(repeat).pick(mask, [0, 2], ["GPU-a1", "GPU-a2", "GPU-a3"])
    assert picked in ([], [0], [2], [0, 2], [2, 0])


JUNK = ["", "\0\0", "-1", "9" * 5000, "0x", "²", "a: b\n\n:", "simd_count 1\nsimd_per_cu 0"]


@pytest.mark.long
def test_junk_in_any_one_file_never_crashes_the_probe(machine, zen3_guest):
    files = dict(capture(snapshot=zen3_guest).texts) | nvidia(1) | amd(2)
    files |= {"hostfit/nvml": "address: 0000:01:00.0\n\ninstance_of: 0000:01:00.0"}
    machine(files)
    for name in (name for name in files if not files[name].startswith("-> ")):
        path = machine.root / name
        for junk in JUNK:
            # Once as the whole file, and once as every value in it.
            values = (line.rpartition(" ")[0] + " " + junk for line in files[name].split("\n"))
            for text in (junk, "\n".join(values)) if name != "hostfit/snapshot" else (junk,):
                path.write_text(text)
                assert json.dumps(summarise(probe(machine.root)), allow_nan=False), name
        path.write_text(files[name])


@pytest.mark.rocm
def test_gpu_device_ordinal_is_a_mask_unless_hips_own_is_set(machine):
    mask = "GPU_DEVICE_ORDINAL: 2"
    assert seen(machine(amd(3) | {"hostfit/masks": mask})) == "- - 0"
    assert seen(machine(amd(3) | {"hostfit/masks": f"{mask}\nHIP_VISIBLE_DEVICES: 0"})) == "0 - -"
