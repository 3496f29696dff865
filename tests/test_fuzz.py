"""Damaged input ends in a result or an expected error, in each reader that this project wrote."""

import random
from functools import partial
from pathlib import Path

import pytest

from hostfit import buildcfg, envinit, flags, hwinfo
from hostfit.datafiles import load_record
from hostfit.tasks import configs
from hostfit.tuner import load_target
from hostfit.tuner.engine.logic import read_logic
from hostfit.tuner.gemm import read_workload
from hostfit.tuner.tensile import check_files, example

CONFIGS = Path(__file__).parent.parent / "configs"
PIECES = [
    *(bytes([each]) for each in b"\0\n\r\t \"'\\#,:;=-[]{}()&*!|>%@\xff09eN"),
    *(b"\xef\xbb\xbf", "²".encode(), b"9" * 5000, b"[" * 100, b"null", b"<<: ", b"- ", b"\\ud800"),
]
LOGIC = """format: 1
backend: host
fingerprint: '0'
machine: {vector_bits: '256'}
rows:
- {size: {m: 8, n: 2, k: 3, trans_a: N, type: f32}, threads: 1, gflops: 1.5, kernel: {form: dot}}
"""
PROFILE = """{"format": 1, "fingerprint": "0", "machine": {}, "cpuinfo": "", "command": "a",
"parts": [{"name": "a", "role": "other", "summary": "b", "library": "c.so", "changes":
[{"action": "prepend", "name": "A", "value": "b=c", "reason": "d"}]}]}"""
CPP = """#if defined(A) && !B
DEFINE_int32(jobs, Int32FromEnv("FLAGS_jobs", 1 << 4), "How " /* a */ R"x(many)x");
#else
ABSL_FLAG(std::string, mode, "a\\tb", "Which");
#endif
"""


def shipped(name):
    return lambda _: (CONFIGS / name).read_bytes()


def text(content):
    return lambda _: content.encode()


def tensile_logic(folder):
    example.write_example(folder / "example", load_target(CONFIGS / "targets/arcturus.yaml"))
    return min(folder.glob("example/**/3_LibraryLogic/*.yaml")).read_bytes()


def flag_file(path):
    return flags.resolve(configs.catalog("paddle-lite"), [f"--flagfile={path}"], environ={})


READERS = {
    "sizes.csv": (shipped("workloads/transformer.csv"), read_workload),
    "sizes.yaml": (
        text("shapes:\n- {m: 1, n: 2, k: 3, calls: 4}\n- [1, 2, 3, T, N]\n"),
        read_workload,
    ),
    "host.yaml": (text(LOGIC), read_logic),
    "tensile.yaml": (tensile_logic, lambda path: [*check_files(path)]),
    "target.yaml": (shipped("targets/arcturus.yaml"), load_target),
    "catalog.yaml": (shipped("catalogs/paddle-lite.yaml"), flags.load_catalog),
    "preset.yaml": (shipped("presets/oneapi.yaml"), partial(load_record, envinit.Preset, name="a")),
    "build.yaml": (
        shipped("profiles/infinitensor.yaml"),
        partial(load_record, buildcfg.Profile, name="a"),
    ),
    "profile.json": (text(PROFILE), lambda p: envinit.Profiles(p.parent).read(f"{p.parent}/")),
    "flags.cc": (text(CPP), lambda path: flags.import_catalog([path], "fuzz")),
    "flags.txt": (
        text("# a\napp other\n--jobs=3\n--nofast\n--fromenv=jobs\n--undefok=x\n"),
        flag_file,
    ),
    "guest.tar.xz": (shipped("../packages/hwinfo/tests/zen3-guest.tar.xz"), hwinfo.probe),
}


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_no_traceback(tmp_path, name):
    rng, (sample, read), path = random.Random(name), READERS[name], tmp_path / name
    path.write_bytes(clean := sample(tmp_path))
    assert read(path)
    for _ in range(300):
        damaged = bytearray(clean)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(damaged) + 1)
            damaged[start : start + rng.choice((0, 0, 1, 5, 40))] = rng.choice([b"", *PIECES])
        path.write_bytes(damaged)
        try:
            read(path)
        except Exception as error:
            if not hasattr(error, "exit_status"):
                raise
