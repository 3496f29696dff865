"""The generated C, with real compilers: random kernels at random sizes, and the general kernel."""

import os
import platform
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import pytest

from hostfit.hwinfo import VectorUnit, probe
from hostfit.hwinfo.vectors import UNITS
from hostfit.tuner.gemm import Number, Size, Trans
from hostfit.tuner.host import generator
from hostfit.tuner.host.core import Core
from hostfit.tuner.host.families import narrow_types, sum_types
from hostfit.tuner.host.kernels import Form, Kernel, KernelPlan, Packing, Prefetch, Tile, axes
from hostfit.tuner.host.space import KernelSpace

pytestmark, SLOW = pytest.mark.toolchain, pytest.mark.long

CHECKER = Path(__file__).with_name("check_gemm.c")
UNIT = {unit.name: unit for unit in UNITS}
NATIVE = probe().vector_units[0]
FLOATING = Number.F32, Number.F16, Number.BF16
LONG = (300, 3, 200), (2, 300, 200), (200, 9, 100)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")


def random_size(rng):
    m, n, k = (rng.randint(1, rng.choice((4, 20, 70, 130))) for _ in "mnk")
    types = [rng.choice(sum_types())]
    if rng.random() < 0.4:
        types = [rng.choice([Number.F32, *narrow_types()]), *rng.choices(FLOATING, k=2)]
    return Size(m, n, k, *rng.choices(list(Trans), k=2), *types)


def near(rng, size):
    """A size that is likely to get the other's plan, perhaps with B in another type."""
    m, n, k = (max(1, round(x * rng.choice((1, rng.uniform(0.5, 1.6))))) for x in size.dimensions)
    is_same = size.type is Number.F64 or rng.random() < 0.8
    return replace(size, m=m, n=n, k=k, type_b=size.type_b if is_same else rng.choice(FLOATING))


def random_plans(rng, core, count):
    """Any plan without a fault, which is far more than the search proposes."""
    plans = {}
    while len(plans) < count:
        size, form, transposed = random_size(rng), rng.choice(list(Form)), rng.random() < 0.4
        edge = rng.random() < 0.5
        rows, cols = axes(size, form, transposed, core.with_number(size.types.sums).lanes, edge)
        kernel = Kernel(
            form,
            transposed,
            rows.even(rng.randint(1, 3 if form is Form.OUTER else 5)),
            cols.even(rng.choice((2, 5))),
            rng.choice(list(Packing)),
            rng.choice(list(Packing)),
            pack_c=rng.random() < 0.2,
            fetch_a=rng.choice(list(Prefetch)),
            distance=rng.randint(0, 4),
            fetch_b=rng.random() < 0.1,
            steps=rng.choice((0, 0, 3)),
            mb=rng.choice((0, 0, 1, 2)),
            kc=rng.choice((0, 3, 16, 21, 32)),
            mc=rng.randint(0, 3),
            nc=rng.choice((0, 0, 1, 3)),
            threads_m=rng.choice((1, 1, 2, 3)),
            threads_n=rng.choice((1, 1, 2)),
            edge=edge,
        )
        if not (plan := KernelPlan(size, kernel, core.unit.bits)).fault:
            plans[size] = plan
    return list(plans.values())


def build_checker(folder, compiler, core, plans, *flags):
    sources = generator.write_library(folder, plans, core, threads=4)
    common = [compiler, *generator.FLAGS, "-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-I.", "-c"]
    commands = [
        [
            *common,
            *(core.unit.compiler_flags if name in files.kernels else ()),
            *flags,
            f"-I{number}",
            name,
        ]
        for number, files in sources.items()
        for name in chain(*files)
    ]
    commands += [[*common, *flags, "-If32", name] for name in (CHECKER, "threads.c", "pool.c")]

    def compile_one(at):
        subprocess.run([*commands[at], "-o", f"{at}.o"], cwd=folder, check=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_one, range(len(commands))))
    subprocess.run(
        [compiler, *flags, *folder.glob("*.o"), "-lm", "-pthread", "-o", folder / "check"],
        check=True,
    )
    return folder / "check"


def assert_right(command, sizes):
    lines = "\n".join(
        "{m} {n} {k} {trans_a}{trans_b} ".format_map(s.to_data())
        + "".join(each.letter for each in s.types[:3])
        for s in sizes
    )
    run = subprocess.run(command, input=lines, capture_output=True, text=True)
    assert run.stdout == f"{len(sizes)} right\n", f"status {run.returncode}: {run.stderr[-200:]}"


@pytest.mark.parametrize(
    ("compiler", "unit", "flags", "emulator", "count"),
    [
        pytest.param("cc", NATIVE, [], None, 60, id="native"),
        pytest.param("clang-15", NATIVE, [], None, 40, id="clang", marks=SLOW),
        pytest.param("cc", UNIT["portable"], ["-O1"], None, 40, id="portable", marks=SLOW),
        # The compiler splits these vectors, so AVX-512's indexing is tested on any processor.
        pytest.param(
            "cc", VectorUnit("wide", 512, 16), ["-O0"], None, 80, id="16-lanes", marks=SLOW
        ),
        pytest.param(
            "aarch64-linux-gnu-gcc",
            UNIT["neon"],
            ["-static"],
            "qemu-aarch64",
            40,
            id="neon",
            marks=SLOW,
        ),
    ],
)
def test_any_valid_plan_is_right_and_stays_inside_its_operands(
    tmp_path, program, compiler, unit, flags, emulator, count
):
    rng, core = random.Random(compiler + unit.name), Core(unit, 2048, 8192)
    compiler, emulator = program(compiler), [program(emulator)] if emulator else []
    plans = random_plans(rng, core, count)
    checker = build_checker(tmp_path, compiler, core, plans, *flags)
    untuned = [random_size(rng) for _ in range(count)] + [Size(150, 140, 130), Size(40, 2100, 30)]
    untuned += [Size(*each, *trans) for each in LONG for trans in product(Trans, Trans)]
    untuned += [
        Size(*each, t, type=number) for each in LONG for t in Trans for number in narrow_types()
    ]
    neighbours = [near(rng, plan.size) for plan in plans for _ in range(2)]
    assert_right([*emulator, checker], [plan.size for plan in plans] + untuned + neighbours)


@SLOW
@x86_only
def test_avx512_compiles_and_falls_back_on_a_processor_without_it(tmp_path, program):
    rng, core = random.Random(0), Core(UNIT["avx512"])
    emulator, plans = program("qemu-x86_64"), random_plans(rng, core, 10)
    checker = build_checker(tmp_path, program("cc"), core, plans)
    for command in ([checker], [emulator, "-cpu", "Nehalem", checker]):
        assert_right(command, [plan.size for plan in plans])


@x86_only
@pytest.mark.parametrize(
    ("unit", "tile", "register"),
    [
        ("avx2", Tile(Form.OUTER, 2, 6), "ymm"),
        ("avx2", Tile(Form.PAIRED, 2, 6, fetches_b=True), "ymm"),
        ("avx2", Tile(Form.DOT, 3, 4), "ymm"),
        ("avx512", Tile(Form.OUTER, 4, 6), "zmm"),
        ("avx512", Tile(Form.OUTER, 2, 12, b_along_k=False), "zmm"),
    ],
)
def test_a_full_tile_is_multiplied_in_registers(tmp_path, program, unit, tile, register):
    core = Core(UNIT[unit])
    generator.write_driver(tmp_path, core)
    (tmp_path / "tile.c").write_text(generator.tile_source([tile], core))
    command = [
        program("cc"),
        *generator.FLAGS,
        *core.unit.compiler_flags,
        "-I.",
        "-If32",
        "-S",
        "-o-",
        "tile.c",
    ]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    products = [line for line in lines if "vfmadd" in line and register in line]
    assert len(products) >= tile.rows * tile.cols
    assert not [line for line in products if "(%rsp)" in line]


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_the_space_offers_valid_kernels_for_every_size(unit):
    rng, core = random.Random(1), Core(unit)
    sizes = [random_size(rng) for _ in range(60)] + [Size(1, 1, 1), Size(9000, 1, 70000)]
    for size in sizes:
        space = KernelSpace(size, core, threads=rng.choice((1, 6)))
        kernels = space.starts()
        assert kernels, size
        for kernel in kernels + space.neighbours(kernels[0]):
            assert KernelPlan(size, kernel, core.unit.bits).fault is None
            assert core.holds(kernel.rows, kernel.cols)
            assert kernel.threads <= space.threads


def test_a_plan_that_would_read_outside_an_operand_has_a_fault():
    good = Kernel(Form.OUTER, False, 2, 3)
    assert KernelPlan(Size(12, 3, 5), good, 256).fault is None
    assert "overlap" in KernelPlan(Size(12, 3, 5), replace(good, rows=1), 256).fault
    assert "packed" in KernelPlan(Size(5, 3, 5), replace(good, rows=1), 256).fault
    assert "evenly" in KernelPlan(Size(12, 2, 5), good, 256).fault
