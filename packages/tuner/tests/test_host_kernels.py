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
from hostfit.tuner.host.classes import classes_for
from hostfit.tuner.host.core import Core
from hostfit.tuner.host.families import choose_families, narrow_types, panel_types, sum_types
from hostfit.tuner.host.kernels import Form, Kernel, KernelPlan, Packing, Prefetch, Tile, axes
from hostfit.tuner.host.space import space_for

pytestmark, SLOW = pytest.mark.toolchain, pytest.mark.long

CHECKER = Path(__file__).with_name("check_gemm.c")
UNIT = {unit.name: unit for unit in UNITS}
NATIVE = probe().vector_units[0]
FLOATING = Number.F32, Number.F16, Number.BF16
LONG = (300, 3, 200), (2, 300, 200), (200, 9, 100)
ATTENTION = "1 1 1 AA sss", "37 70 24 AA sss", "70 19 64 AA bbb", "5 33 8 AA hhh"
FLAGS = {*probe().processor.flags}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")


def core_with(unit, flags, **more):
    families = choose_families(
        lambda each: each.unit in (None, unit.name) and {*each.needs} <= flags
    )
    return Core(unit, 2048, 8192, families=families, **more)


def size_in_panels(rng):
    m, n, k = (rng.randint(1, rng.choice(each)) for each in ((40, 150), (4, 40), (40, 300)))
    return Size(m, n, k, Trans.T, Trans.N, rng.choice(panel_types()), *rng.choices(FLOATING, k=2))


def plans_in_panels(rng, core, count):
    plans = {}
    while len(plans) < count:
        size = size_in_panels(rng)
        rows, cols = axes(size, Form.PANEL, False, core.lanes)
        shape = rows.even(rng.randint(1, max(1, core.lanes // 4))), cols.even(rng.randint(1, 6))
        free = {"distance": (0, 1, 2), "nc": (0, 1, 2), "threads_m": (1, 2), "threads_n": (1, 2)}
        kernel = Kernel(Form.PANEL, False, *shape, **{n: rng.choice(free[n]) for n in free})
        if not (plan := KernelPlan(size, kernel, core.unit.bits)).fault:
            plans[size] = plan
    return [*plans.values()]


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
        edge, pairs = (
            rng.random() < 0.5,
            core.family_of(Number.BF16).has_pairs and not len(plans) % 5,
        )
        if pairs:
            types = Number.BF16, Number.BF16, rng.choice(FLOATING)
            size = Size(size.m, size.n, 2 * size.k, Trans.T, Trans.N, *types)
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
            pairs=pairs,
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
            *(core.compiler_flags if name in files.kernels else ()),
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


def assert_right(command, sizes, more=()):
    lines = [
        "{m} {n} {k} {trans_a}{trans_b} ".format_map(s.to_data())
        + "".join(each.letter for each in s.types[:3])
        for s in sizes
    ]
    lines += more
    run = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert run.stdout == f"{len(lines)} right\n", f"status {run.returncode}: {run.stderr[-200:]}"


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
    rng, core = random.Random(compiler + unit.name), core_with(unit, set() if flags else FLAGS)
    compiler, emulator = program(compiler), [program(emulator)] if emulator else []
    plans = random_plans(rng, core, count) + plans_in_panels(rng, core, count // 10)
    checker = build_checker(tmp_path, compiler, core, plans, *flags)
    untuned = [random_size(rng) for _ in range(count)] + [Size(150, 140, 130), Size(40, 2100, 30)]
    untuned += [Size(*each, *trans) for each in LONG for trans in product(Trans, Trans)]
    untuned += [
        Size(*each, t, type=number) for each in LONG for t in Trans for number in narrow_types()
    ]
    untuned += [size_in_panels(rng) for _ in range(count // 3)]
    neighbours = [near(rng, plan.size) for plan in plans for _ in range(2)]
    sizes = [plan.size for plan in plans] + untuned + neighbours
    assert_right([*emulator, checker], sizes, ATTENTION)


@SLOW
@pytest.mark.parametrize(
    ("unit", "flag"),
    [("avx2", "avx2"), ("avx2", "avx_vnni"), ("avx512", "avx512bw"), ("neon", "asimddp")],
)
def test_each_other_family_of_whole_numbers_is_right(tmp_path, program, unit, flag):
    """Where the processor lacks a family's instructions, plain loops take its types."""
    compiler, flags, emulator = "cc", ["-O1"], []
    if unit == "neon":
        compiler, flags = "aarch64-linux-gnu-gcc", [*flags, "-static"]
        emulator = [program("qemu-aarch64"), "-cpu", "neoverse-n1"]
    elif flag not in FLAGS:
        pytest.skip(f"this processor lacks {flag}")
    rng, core = random.Random(flag), core_with(UNIT[unit], {flag}, numbers=panel_types())
    plans = plans_in_panels(rng, core, 6)
    checker = build_checker(tmp_path, program(compiler), core, plans, *flags)
    sizes = [plan.size for plan in plans] + [size_in_panels(rng) for _ in range(30)]
    assert_right([*emulator, checker], sizes)
    if emulator:
        eight = [each for each in sizes if each.type is Number.Q8]
        assert_right([*emulator[:2], "cortex-a72", checker, "plainly"], eight)


@SLOW
def test_a_classs_kernel_is_right_all_over_its_class(tmp_path, program):
    rng = random.Random(0)
    core = core_with(NATIVE, FLAGS, numbers=(Number.F32, Number.BF16, Number.Q8))
    core, classes = replace(core, l1_bytes=32 << 10, l2_bytes=512 << 10), classes_for(core.numbers)
    kernels = {size: rng.choice(space_for(size, core, 1).starts()) for size in [*classes][::3]}
    plans = [KernelPlan(size, kernel, NATIVE.bits) for size, kernel in kernels.items()]
    checker = build_checker(tmp_path, program("cc"), core, plans, "-O1")
    sizes = [classes[size].first for size in kernels]
    for span in map(classes.get, kernels):
        m, n, k = map(min, span.last.dimensions, (200, 150, 1400))
        sizes.append(span.at((m, n, k)))
    assert_right([checker], sizes)


@SLOW
@x86_only
def test_avx512_compiles_and_falls_back_on_a_processor_without_it(tmp_path, program):
    rng, core = random.Random(0), Core(UNIT["avx512"])
    emulator, plans = program("qemu-x86_64"), random_plans(rng, core, 10)
    checker = build_checker(tmp_path, program("cc"), core, plans)
    assert_right([checker], [plan.size for plan in plans])
    sizes = [plan.size for plan in plans] + [size_in_panels(rng) for _ in range(4)]
    assert_right([emulator, "-cpu", "Nehalem", checker, "plainly"], sizes)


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
    rng, core = (
        random.Random(1),
        replace(Core(unit), families=core_with(unit, {"avx512_bf16"}).families),
    )
    sizes = [random_size(rng) for _ in range(60)] + [Size(1, 1, 1), Size(9000, 1, 70000)]
    for size in [*sizes, *(size_in_panels(rng) for _ in range(10)), *classes_for([Number.BF16])]:
        space = space_for(size, core, threads=rng.choice((1, 6)))
        kernels = space.starts()
        assert kernels, size
        for kernel in kernels + space.neighbours(kernels[0]):
            assert KernelPlan(size, kernel, core.unit.bits).fault is None
            holds = core.holds_panels if kernel.form is Form.PANEL else core.holds
            assert holds(kernel.rows, kernel.cols)
            assert kernel.threads <= space.threads


def test_a_plan_that_would_read_outside_an_operand_has_a_fault():
    good = Kernel(Form.OUTER, False, 2, 3)
    assert KernelPlan(Size(12, 3, 5), good, 256).fault is None
    assert "overlap" in KernelPlan(Size(12, 3, 5), replace(good, rows=1), 256).fault
    assert "packed" in KernelPlan(Size(5, 3, 5), replace(good, rows=1), 256).fault
    assert "evenly" in KernelPlan(Size(12, 2, 5), good, 256).fault
