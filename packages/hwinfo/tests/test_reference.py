"""Real machines, against what lscpu, hwloc, psutil and archspec say of them."""

import json
import random
import subprocess
import tarfile
from dataclasses import replace

import pytest

from hostfit.hwinfo import capture, probe, summarise
from hostfit.hwinfo.cpusets import parse_list
from hostfit.hwinfo.instructions import ASKED


@pytest.fixture(scope="module")
def archives(reference):
    paths = sorted(reference.glob("machines/*.tar.xz"))
    assert len(paths) == 24
    return paths


def test_every_fact_of_every_machine_is_matched(archives):
    for path in archives:
        expected = json.loads(path.with_suffix("").with_suffix(".expected.json").read_text())
        facts, isa = summarise(probe(path)), expected.pop("isa", {})
        assert {flag: flag in facts["isa"] for flag in isa} == isa, path.name
        for name, cache in expected.pop("caches", {}).items():
            assert facts["caches"][name] == cache, path.name
        if (gpus := expected.pop("gpus", None)) is not None:
            pairs = zip(gpus, facts["accelerators"], strict=True)
            assert [{key: found[key] for key in gpu} for gpu, found in pairs] == gpus, path.name
        del expected["_oracles"]
        assert {key: facts[key] for key in expected} == expected, path.name


def test_only_the_hybrid_machines_have_several_kinds_of_core(archives):
    kinds = {path.name: summarise(probe(path))["core_kinds"] for path in archives}
    assert {name: each for name, each in kinds.items() if len(each) > 1} == {
        "aarch64-phone-four-core-types.tar.xz": ["0-2", "3-4", "5-6", "7"],
        "sysfs-only-intel-hybrid.tar.xz": ["0-7", "8-15"],
        "x86_64-core-i7-1270p-intel-gpu.tar.xz": ["0-7", "8-15"],
    }


def test_a_machine_saved_again_replays_the_same(archives, tmp_path):
    for path in archives:
        capture(snapshot=path).write(tmp_path / "again.tar")
        before, after = summarise(probe(path)), summarise(probe(tmp_path / "again.tar"))
        for facts in (before, after):
            for device in facts["accelerators"]:
                device["uuid"] = bool(device["uuid"])
        assert after == before, path.name


@pytest.mark.parametrize("name", ["x86_64-vm-nvidia-p100", "kfd-mi210-eight", "aarch64-phone-*"])
def test_a_real_tree_with_garbled_files_still_reads(reference, tmp_path, name):
    (path,) = reference.glob(f"machines/{name}.tar.xz")
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    assert summarise(probe(tmp_path)) == summarise(probe(path))
    rng, files = random.Random(name), sorted(p for p in tmp_path.rglob("*") if p.is_file())
    for _ in range(20):
        for file in rng.sample(files, len(files) // 20):
            content = file.read_bytes()
            file.write_bytes(rng.choice([b"", rng.randbytes(30), content[: len(content) // 2]]))
        assert json.dumps(summarise(probe(tmp_path)), allow_nan=False)


def test_this_machine_agrees_with_lscpu(program):
    def lscpu(*words):
        command = [program("lscpu"), *words]
        return subprocess.check_output(command, text=True, env={"LC_ALL": "C"}).splitlines()

    said = {key.strip(): value.strip() for key, _, value in (n.partition(":") for n in lscpu())}
    rows = [line.split(",") for line in lscpu("--parse=CORE,SOCKET") if line[0] != "#"]
    facts = summarise(probe())
    assert facts["architecture"] == said["Architecture"]
    assert parse_list(facts["online_cpus"]) == parse_list(said["On-line CPU(s) list"])
    assert facts["physical_cores"] == len({tuple(row) for row in rows})
    assert facts["sockets"] == len({socket for _, socket in rows})
    assert facts["numa_nodes"] == (int(said.get("NUMA node(s)", 0)) or None)
    # lscpu repeats the kernel's list. In a sandbox, CPUID may deny a flag that is not an ISA's.
    vectors = {f for f in ASKED[facts["architecture"]] if f.startswith(("s", "a", "f", "bmi"))}
    listed = set(said["Flags"].split())
    assert listed >= {*facts["isa"], *facts["isa_on_request"]} >= listed & vectors
    sizes = dict(line.split()[:2] for line in lscpu("--bytes", "--caches=NAME,ALL-SIZE,LEVEL")[1:])
    for name, cache in facts["caches"].items():
        assert cache["total_bytes"] in (None, int(sizes[name]))


def test_memory_on_a_gpu_or_outside_the_cpuset_is_not_usable(reference):
    power = probe(reference / "machines/ppc64le-power9-six-nvidia.tar.xz")
    assert power.memory.gpu_nodes == set(range(250, 256))
    assert power.usable_memory_bytes == power.memory.nodes[0].memory_bytes
    job = probe(reference / "machines/x86_64-opteron-6134-cgroup2-cpuset.tar.xz")
    allowed = sum(n.memory_bytes for n in job.memory.nodes if n.number in job.limits.memory_nodes)
    assert job.usable_memory_bytes == allowed < job.memory_bytes


def test_no_machines_snapshot_with_no_digests_seems_added_to(archives, tmp_path):
    for path in archives:
        saved = capture(snapshot=path)
        texts = {name: text for name, text in saved.texts.items() if name != "hostfit/digests"}
        replace(saved, texts=texts).write(old := tmp_path / path.stem)
        saved.check(old)
