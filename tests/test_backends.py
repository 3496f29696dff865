"""Each vendor's backend through the packages, at the three levels."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest


class Backend(NamedTuple):
    name: str
    toolkit: str
    vendor: str
    compiler: str  # the component that the toolchain level needs
    variable: str
    files: tuple[str, ...]  # of a folder that is shaped like its SDK
    architectures: tuple[str, ...] = ()


BACKENDS = [
    Backend("cuda", "cuda", "nvidia", "nvcc", "CUDA_HOME", ("bin/nvcc",), ("sm_80", "sm_90")),
    Backend("rocm", "rocm", "amd", "hipcc", "ROCM_PATH", ("bin/hipcc",), ("gfx908",)),
    Backend("oneapi", "oneapi", "intel", "icpx", "ONEAPI_ROOT", ("setvars.sh",)),
    Backend("bang", "neuware", "cambricon", "cnrt", "NEUWARE_HOME", ("bin/cncc",)),
    Backend(
        "kunlun", "kunlun", "kunlun", "xpurt", "KUNLUN_HOME", ("bin/xpu_smi", "so/libxpurt.so")
    ),
]
BUILD = ("build.run", "--source=saxpy")


@pytest.fixture(
    params=[pytest.param(b, marks=getattr(pytest.mark, b.name), id=b.name) for b in BACKENDS]
)
def backend(request):
    return request.param


@pytest.fixture
def user(terminal, checkout):
    without_presets = shutil.ignore_patterns("*.json")
    shutil.copytree(checkout / "examples/saxpy", terminal.folder / "saxpy", ignore=without_presets)
    return terminal


def test_a_snapshot_with_an_sdk_is_planned_for(terminal, backend, write_tree):
    root = write_tree(dict.fromkeys(backend.files, ""))
    terminal.invoke("hw.snapshot", "there", **{backend.variable: root})
    toolkits = terminal.json("hw.info", "--snapshot=there")["toolkits"]
    found = next(each["root"] for each in toolkits if each["name"] == backend.toolkit)
    # A snapshot leaves out the folder of pytest's that is named after the user.
    assert found.endswith(f"/{root.parent.name}/{root.name}")
    words = ("--snapshot=there", "--vendor", backend.toolkit, "--flags=deterministic")
    script = terminal.invoke("env.init", *words)
    assert found in script.stdout + script.stderr
    line = script.stdout + "hostfit flags.show --catalog cinn --json"
    shown = json.loads(terminal.run("bash", "-c", line).stdout)["flags"]["enable_auto_tuner"]
    assert (shown["value"], shown["source"] == "default") == (False, False)


@pytest.mark.toolchain
def test_its_compiler_builds_the_example(user, backend, installed):
    installed(backend.toolkit, backend.compiler)
    words = (*BUILD, "--backend", backend.name)
    report = user.json(
        *words, *["--arch", ",".join(backend.architectures)] * bool(backend.architectures)
    )
    assert report["tests"]["failed"] == {}
    assert report["tests"]["passed"] + report["tests"]["skipped"] == ["saxpy"]
    for each in backend.architectures:
        assert each.encode() in Path(report["build_dir"], "check").read_bytes()
    if backend.architectures:
        assert "architecture gfx1." in user.refusal(*words, "--arch=gfx1", status=1)


@pytest.mark.device
def test_its_device_is_probed_and_the_example_passes_there(user, backend, devices, installed):
    assert all(each.driver_loaded for each in devices(backend.vendor))
    installed(backend.toolkit, backend.compiler)
    assert user.json(*BUILD, "--backend", backend.name)["tests"]["passed"] == ["saxpy"]
