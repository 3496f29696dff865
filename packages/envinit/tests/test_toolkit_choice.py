"""Which toolkits --gpu sets up, on made-up machines."""

from dataclasses import replace

import pytest

from hostfit.envinit import Choices, NoToolkit, make_plan
from hostfit.hwinfo import ToolkitSpec, probe

SPECS = [
    ToolkitSpec(
        name,
        name,
        f"Get {name}.",
        (f"{name}_HOME",),
        (f"/opt/{name}",),
        {"x": ("x",)},
        ("x",),
        vendor=vendor,
    )
    for name, vendor in (("CUDA", "nvidia"), ("ROCM", "amd"))
]
NVIDIA = {"proc/driver/nvidia/gpus/0000:01:00.0/information": ""}


def has(name, found_by="PATH"):
    return {f"hostfit/toolkits/{name}": f"root: /opt/{name}\nfound_by: {found_by}"}


@pytest.mark.parametrize(
    ("files", "chosen", "warnings"),
    [
        (NVIDIA | has("CUDA") | has("ROCM"), "CUDA", []),
        (NVIDIA | has("CUDA") | has("ROCM", "ROCM_HOME"), "CUDA ROCM", ["ROCM is set up, but"]),
        (has("CUDA") | has("ROCM"), "CUDA ROCM", ["CUDA is set up, but", "ROCM is set up, but"]),
        (NVIDIA | has("ROCM"), "ROCM", ["ROCM is set up, but", "There is a device for CUDA"]),
        (
            NVIDIA | has("CUDA") | {"hostfit/masks": "CUDA_VISIBLE_DEVICES:"},
            "CUDA",
            ["No device is visible"],
        ),
    ],
)
def test_toolkits_are_narrowed_to_the_devices(write_tree, files, chosen, warnings):
    plan = make_plan(probe(write_tree(files)), Choices(toolkits=SPECS), {})
    assert list(plan.applied_to({})) == [f"{name}_HOME" for name in chosen.split()]
    assert all(map(str.startswith, plan.warnings, warnings))
    assert len(plan.warnings) == len(warnings)


def test_no_toolkit_is_an_error_that_says_where_and_how(write_tree):
    with pytest.raises(NoToolkit, match=r"(?s)\$CUDA_HOME, /opt/CUDA.*Get CUDA.*Get ROCM"):
        make_plan(probe(write_tree({"proc/cpuinfo": ""})), Choices(toolkits=SPECS), {})
    with pytest.raises(NoToolkit, match=r"Get CUDA\.$"):
        make_plan(probe(write_tree(NVIDIA, "gpu")), Choices(toolkits=SPECS), {})


@pytest.mark.parametrize(
    ("driver", "toolkits", "chosen", "warning"),
    [
        ("580.65.06", [("13.0", "PATH"), ("12.4", "PATH")], "13.0", ""),
        (
            "550.54",
            [("13.0", "PATH"), ("12.4", "PATH")],
            "12.4",
            "CUDA 12 at most. CUDA 12.4 in /opt/12.4 is used instead.",
        ),
        ("550.54", [("13.0", "CUDA_HOME"), ("12.4", "PATH")], "13.0", "CUDA 12 at most. Get 12."),
        ("470.82", [("12.4", "PATH")], "12.4", "CUDA 11 at most. Get 11."),
        ("999.1", [("14.0", "PATH")], "14.0", ""),
    ],
)
def test_a_toolkit_must_suit_the_driver(write_tree, driver, toolkits, chosen, warning):
    spec = replace(SPECS[0], least_drivers={"12": 525, "13": 580}, install_older="Get {version}.")
    saved = (f"root: /opt/{n}\nversion: {n}\nfound_by: {how}\n" for n, how in toolkits)
    files = NVIDIA | {"hostfit/nvml": f"address: 0000:01:00.0\ndriver_version: {driver}"}
    machine = probe(write_tree(files | {"hostfit/toolkits/CUDA": "\n".join(saved)}))
    plan = make_plan(machine, Choices(toolkits=[spec]), {})
    assert plan.applied_to({}) == {"CUDA_HOME": f"/opt/{chosen}"}
    assert [text.partition("which runs ")[2] for text in plan.warnings] == [
        *filter(None, [warning])
    ]
    with pytest.raises(NoToolkit, match=r"Get 1[12]\." if driver < "580" else "Get CUDA"):
        make_plan(probe(write_tree(files, "bare")), Choices(toolkits=[spec]), {})


def test_the_only_compiler_is_not_given_up_for_older_libraries(write_tree):
    spec = replace(SPECS[0], program="x", least_drivers={"13": 580})
    saved = "root: /opt/new\nversion: 13.0\nhas x: x\n\nroot: /wheels\nversion: 12.4"
    files = NVIDIA | {"sys/module/nvidia/version": "550.54", "hostfit/toolkits/CUDA": saved}
    plan = make_plan(probe(write_tree(files)), Choices(toolkits=[spec]), {})
    assert plan.applied_to({})["CUDA_HOME"] == "/opt/new"
    assert "too new for the driver" in plan.warnings[0]
