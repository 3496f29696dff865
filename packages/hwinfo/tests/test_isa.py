"""Whether an instruction will run. The emulator's answers are checked by running one."""

import json
import platform
import subprocess
import sys

import pytest

from hostfit.hwinfo import HwinfoError, UnknownName, may_i_use, probe, request_amx, summarise
from hostfit.hwinfo.files import format_fields
from hostfit.hwinfo.instructions import decode_x86
from hostfit.hwinfo.microarchitecture import compiler_flags
from hostfit.hwinfo.portable import describe_process

V3 = (
    "fpu lm cmov cx8 fxsr mmx sse sse2 cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 "
    "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
)
CORE = f"{V3} avx512f avx512cd avx512bw avx512vl avx512dq"
MIC = f"{V3} avx512f avx512cd avx512er avx512pf"
AMX = "amx_tile amx_int8 amx_bf16"
SEED_SETS = "isa_any sse42 avx avx2 avx512f avx512_core avx512_core_vnni avx512_mic avx512_mic_4ops"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 Python")


def x86(flags, **process):
    files = {"proc/cpuinfo": f"vendor_id : GenuineIntel\ncpu family : 6\nflags : {flags}"}
    return files | {"hostfit/process": format_fields({"process_architecture": "x86_64"} | process)}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("lm sse2", "isa_any"),
        (V3, "isa_any sse42 avx avx2"),
        (CORE, "isa_any sse42 avx avx2 avx512f avx512_core"),
        (f"{CORE} avx512_vnni", "isa_any sse42 avx avx2 avx512f avx512_core avx512_core_vnni"),
        (f"{MIC} avx512_vnni avx512_4fmaps", "isa_any sse42 avx avx2 avx512f avx512_mic"),
        (
            f"{MIC} avx512_4fmaps avx512_4vnniw",
            "isa_any sse42 avx avx2 avx512f avx512_mic avx512_mic_4ops",
        ),
    ],
)
def test_paddle_lites_nine_sets(machine, flags, expected):
    assert " ".join(filter(machine(x86(flags)).may_i_use, SEED_SETS.split())) == expected


def test_one_name_serves_each_architecture(machine):
    features = "fp asimd fphp asimdhp asimddp i8mm bf16 sve sme"
    arm = machine({"proc/cpuinfo": f"Features : {features}\nCPU implementer : 0x41"})
    assert " ".join(summarise(arm)["isa_sets"]) == "isa_any neon dotprod i8mm sve sme bf16 fp16"
    amd = machine(x86(f"{CORE} avx512_bf16 sme"))  # there, `sme` is memory encryption
    answers = [amd.may_i_use(name) for name in ("BF16", "x86-64-v4", "AVX-512F", "fp16", "sme")]
    assert answers == [True, True, True, False, False]
    with pytest.raises(UnknownName, match="'avx3' is not"):
        amd.may_i_use("avx3")


def everything(leaf, subleaf):
    return [leaf | 0xFF if leaf in (0, 0x80000000) else 2**32 - 1, *[2**32 - 1] * 3]


@pytest.mark.parametrize(
    ("xcr0", "expected"),
    [
        (0x3, ""),
        (0x7, "fma avx2"),
        (0xE7, "fma avx2 avx512f"),
        (0x600E7, "fma avx2 avx512f amx_tile"),
    ],
)
def test_what_is_advertised_but_off_in_xcr0_is_unusable(xcr0, expected):
    flags = decode_x86(everything, lambda: xcr0)
    assert " ".join(f for f in ("fma", "avx2", "avx512f", "amx_tile") if f in flags) == expected


def test_a_leaf_past_the_highest_is_not_believed():
    flags = decode_x86(lambda leaf, sub: everything(leaf, sub) if leaf else [5] * 4, lambda: 7)
    assert ("avx" in flags, "avx2" in flags) == (True, False)


def test_the_kernel_and_the_processor_must_agree(machine):
    found = machine(x86(f"{CORE} avx512_future md_clear", enabled=f"{V3} rdseed"))
    assert found.processor.flags == {*V3.split(), "md_clear"}


def test_an_emulated_process_has_its_own_architecture_and_flags(machine):
    found = machine(x86(CORE, process_architecture="aarch64", enabled="fp asimd"))
    assert (found.processor.architecture, found.processor.flags) == ("x86_64", {"fp", "asimd"})
    assert (found.microarchitecture, found.vector_units[0].name) == ("aarch64", "neon")


def test_amx_is_usable_only_once_it_is_permitted(machine):
    flags = f"{CORE} {AMX}"
    before, after = (machine(x86(flags, enabled=flags, amx_permitted=yes)) for yes in (0, 1))
    assert (before.may_i_use("amx"), before.processor.flags_on_request) == (False, {*AMX.split()})
    assert (after.may_i_use("amx"), after.fingerprint) == (True, before.fingerprint)


def test_asking_for_amx_succeeds_just_where_it_is_on_offer():
    processor = probe().processor
    offered = "amx_tile" in processor.flags | processor.flags_on_request
    assert request_amx() == may_i_use("amx_tile") == offered


@x86_only
@pytest.mark.parametrize(
    ("cpu", "avx2", "level"),
    [
        ("qemu64", False, "x86_64_v1"),
        ("Nehalem", False, "x86_64_v2"),
        ("Haswell,-xsave", False, "x86_64_v2"),
        ("Haswell", True, "x86_64_v3"),
    ],
)
def test_under_an_emulator_avx2_is_usable_just_where_it_runs(program, tmp_path, cpu, avx2, level):
    if not may_i_use("x86_64_v3"):
        pytest.skip("the host's kernel lists too few flags")
    (tmp_path / "try.c").write_text('int main(void) { __asm__("vpaddd %ymm0, %ymm0, %ymm0"); }')
    subprocess.run([program("cc"), "try.c"], cwd=tmp_path, check=True)
    emulator = [program("qemu-x86_64"), "-cpu", cpu]
    ran = subprocess.run([*emulator, "./a.out"], cwd=tmp_path, capture_output=True).returncode == 0
    code = (
        "import json, hostfit.hwinfo as h\n"
        "print(json.dumps([h.may_i_use('avx2'), h.summarise(h.probe())]))"
    )
    output = subprocess.run([*emulator, sys.executable, "-c", code], capture_output=True).stdout
    answer, facts = json.loads(output)
    assert ran == answer == ("avx2" in facts["isa"]) == avx2
    assert max(name for name in facts["isa_sets"] if name.startswith("x86")) == level
    assert avx2 or facts["microarchitecture"] in (
        "x86_64",
        "nocona",
        "x86_64_v2",
        "nehalem",
        "westmere",
    )


def test_compiler_flags_follow_the_compiler_and_its_version(machine):
    found = machine(x86(V3))
    assert found.microarchitecture == "x86_64_v3"
    assert found.compiler_flags()[0] == "-march=x86-64-v3"
    assert "-mavx2" in found.compiler_flags("gcc", "9.4")
    with pytest.raises(HwinfoError, match=r"versions are .*11\.1"):
        found.compiler_flags("gcc", "3.4")
    with pytest.raises(UnknownName, match="'gc'"):
        found.compiler_flags("gc")


def test_psutil_and_archspec_give_the_basics_without_kernel_files(machine):
    live, found = probe(), machine({"hostfit/process": format_fields(describe_process())})
    assert len(found.topology.online) == len(live.topology.online)
    assert found.usable_cores == found.topology.core_count
    assert found.memory_bytes == live.memory_bytes
    assert found.vector_units == live.vector_units


@pytest.fixture
def macos(machine, write_tree, monkeypatch):
    """Stands in for macOS: archspec's host, and a sysctl that sets the given keys."""
    import archspec.cpu
    import psutil  # noqa: F401 - it must see the real platform

    def make(host, *keys):
        lines = "".join(f"echo '{key}: 1'\n" for key in keys)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(write_tree({"sysctl": f"#!/bin/sh\n{lines}"})))
            patch.setattr(archspec.cpu, "host", lambda: archspec.cpu.TARGETS[host])
            patch.setattr(archspec.cpu, "brand_string", lambda: "A Mac")
            patch.setattr(platform, "machine", lambda: "x86_64")
            patch.setattr(sys, "platform", "darwin")
            process = describe_process()
        return machine({"hostfit/process": format_fields(process)})

    return make


def test_macos_is_asked_about_avx512(macos):
    assert macos("haswell", "hw.optional.avx512f").may_i_use("avx512f")


def test_under_rosetta_the_process_is_not_told_that_it_is_an_m1(macos):
    found = macos("m1", "sysctl.proc_translated", "hw.optional.sse4_2", "hw.optional.neon")
    processor = found.processor
    assert (processor.architecture, processor.process_architecture) == ("aarch64", "x86_64")
    assert (found.microarchitecture, processor.flags) == ("x86_64", {"sse4_2"})


def test_a_compilers_full_version_is_understood():
    assert compiler_flags("zen4", "gcc", "12.2.0") == compiler_flags("zen4", "gcc", "12.2")
