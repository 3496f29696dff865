"""Batched calls, MKL's other spellings, and ranges of sizes, under the tracer and the preload."""

import os
import platform
from pathlib import Path

import pytest

from hostfit.tuner.doors.ledger import Ledger

pytestmark = [
    pytest.mark.device,
    pytest.mark.long,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL is for x86-64"),
]

# A rival that always loses, so that no test depends on a real time.
SLOW = """int usleep(unsigned);
void sgemm_() { usleep(2000); }
void cblas_sgemm_batch() { usleep(20000); }"""
# Each way to ask MKL for 40xNx24 TN. Every matrix lies against a guard page, at one end or both.
CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
void sgemm(), SGEMM(), SGEMM_64(), sgemv(), sgemm_batch(), sgemm_batch_(), SGEMM_BATCH_STRIDED();
void cblas_sgemm_batch();
void cblas_sgemm_batch_strided(int, int, int, int, int, int, float, float *, int, int, float *, int,
                               int, float, float *, int, int, int);
void cblas_sgemm_batch_strided_64(int, int, int, long, long, long, float, float *, long, long,
                                  float *, long, long, float, float *, long, long, long);
enum { M = 40, K = 24, COUNT = 64 };
static float *a, *b, *c, alpha[] = {2, -1}, beta[] = {0.5, 1};
static int n;
static float *guarded(long count) {
    const long bytes = (4 * count + 4095) / 4096 * 4096;
    char *block = mmap(0, bytes + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block + 4096, bytes, PROT_READ | PROT_WRITE);
    float *x = (float *)(block + 4096 + bytes) - count;
    for (long i = 0; i < count; i++) x[i] = rand() % 7 - 3;
    return x;
}
static void show(void) {
    double sum = 0;
    for (int i = 0; i < M * n * COUNT; i++) sum += c[i] * (i % 251), c[i] = i % 3;
    printf("%.1f\n", sum);
}
int main(int count, char **words) {
    n = atoi(words[1]);
    a = guarded(M * K * COUNT), b = guarded(n * K * COUNT), c = guarded(M * n * COUNT);
    int m[] = {M, M}, ns[] = {n, n}, k[] = {K, K}, one = 1, two = 2, all = COUNT;
    int steps[] = {M * K, n * K, M * n}, groups[] = {COUNT - 20, 20};
    int turned[] = {112, 112}, plain[] = {111, 111};
    long wide[] = {M, n, K};
    float *as[COUNT], *bs[COUNT], *cs[COUNT];
    for (int i = 0; i < COUNT; i++)
        as[i] = a + i * M * K, bs[i] = b + i * 5 % COUNT * n * K, cs[COUNT - 1 - i] = c + i * M * n;
    sgemm("T", "N", m, ns, k, alpha, a, k, b, k, beta, c, m), show();
    SGEMM("T", "N", m, ns, k, alpha, a, k, b, k, beta, c, m), show();
    SGEMM_64("T", "N", wide, wide + 1, wide + 2, alpha, a, wide + 2, b, wide + 2, beta, c, wide);
    show();
    sgemv("T", k, m, alpha, a, k, b, &one, beta, c, &one), show();
    sgemm_batch("T", "N", m, ns, k, alpha, as, k, bs, k, beta, cs, m, &one, &all), show();
    sgemm_batch_("TT", "NN", m, ns, k, alpha, as, k, bs, k, beta, cs, m, &two, groups), show();
    cblas_sgemm_batch(102, turned, plain, m, ns, k, alpha, as, k, bs, k, beta, cs, m, 2, groups);
    show();
    SGEMM_BATCH_STRIDED("T", "N", m, ns, k, alpha, a, k, steps, b, k, steps + 1, beta, c, m,
                        steps + 2, &all), show();
    cblas_sgemm_batch_strided(101, 111, 112, n, M, K, 2, b, K, n * K, a, K, M * K, 1, c, M, M * n,
                              COUNT), show();
    cblas_sgemm_batch_strided_64(102, 112, 111, M, n, K, 2, a, K, M * K, b, K, n * K, 0, c, M,
                                 M * n, COUNT), show();
}
"""
FOREIGN = """double sgemm(int a, double b, long c, float d, int e, int f, int g, int h, int i,
    int j, int k, int l, int m, int n, int o, int p, int q, int r, int s) {
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r + 100 * s;
}"""


@pytest.fixture(scope="module")
def served(new_terminal, lacking, tmp_path_factory):
    """A terminal with `./caller`, which uses MKL, and the report of a library for n up to 20."""
    python = os.environ.get("HOSTFIT_TEST_PYTHON") or lacking("the Python of tests/programs.txt")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    terminal, mkl = new_terminal(), next(Path(python).parents[1].glob("lib/libmkl_rt.so*"))
    (terminal.folder / "caller.c").write_text(CALLER)
    terminal.run("cc", "-std=gnu11", "caller.c", mkl, f"-Wl,-rpath,{mkl.parent}", "-o", "caller")
    terminal.compile("slow.so", SLOW)
    work = tmp_path_factory.mktemp("batches")  # LD_PRELOAD takes no spaces
    (terminal.folder / "sizes.csv").write_text("m,n,k,ta\n40,1..20,24,T\n")
    words = ("--shapes=sizes.csv", "--budget=8", "--threads=2", "--blas=slow.so")
    return terminal, terminal.json("tune.library", "host", *words, "--work", work)


def test_each_spelling_is_traced(served):
    shapes = served[0].json("tune.trace", "--", "./caller", 12)["shapes"]
    assert sorted((row["routine"], row["n"], row["batch"]) for row in shapes) == [
        ("SGEMM", 12, 1),
        ("SGEMM_64", 12, 1),
        ("SGEMM_BATCH_STRIDED", 12, 64),
        ("cblas_sgemm_batch", 12, 20),
        ("cblas_sgemm_batch", 12, 44),
        ("cblas_sgemm_batch_strided", 12, 64),
        ("cblas_sgemm_batch_strided_64", 12, 64),
        ("sgemm", 12, 1),
        ("sgemm_batch", 12, 64),
        ("sgemm_batch_", 12, 20),
        ("sgemm_batch_", 12, 44),
        ("sgemv", 1, 1),
    ]


@pytest.mark.parametrize("threads", [1, 2])
def test_each_is_served_and_checked(served, threads):
    terminal, environ = served[0], {"LD_PRELOAD": served[1]["preload"], "MKL_NUM_THREADS": threads}
    assert terminal.run("./caller", 12, **environ).stdout == terminal.run("./caller", 12).stdout
    checked = terminal.run("./caller", 12, HOSTFIT_GEMM_CHECK=1, **environ)
    assert checked.stderr == "hostfit: checked 12 calls, and 0 differed\n"


@pytest.mark.parametrize(("n", "calls"), [(19, 4), (21, 1)])
def test_a_range_serves_the_sizes_that_were_not_tuned_and_no_others(served, n, calls):
    terminal, report = served
    assert report["stretches"] == ["40x1..20x24 TN"]
    with Ledger() as ledger:
        said = terminal.run("./caller", n, LD_PRELOAD=report["preload"], **ledger.variables).stdout
        assert sum(row.served for row in ledger.read().rows) == calls
    assert said == terminal.run("./caller", n).stdout


def test_a_wrong_matrix_late_in_a_batch_is_found(served):
    terminal, report = served
    wrong = """void cblas_sgemm_batch_strided(int o, int ta, int tb, int m, int n, int k, float x,
        float *a, int lda, int sa, float *b, int ldb, int sb, float y, float *c, int ldc, int sc,
        int count) { c[count * sc - 1] = 1; }"""
    terminal.compile("wrong.so", wrong)
    code = """import ctypes as c
x = (c.c_float * 9999)(); y = (c.c_float * 9999)(); c.CDLL("./wrong.so"); one = c.c_float(1)
c.CDLL(None).cblas_sgemm_batch_strided(
    102, 112, 111, 40, 12, 24, one, x, 24, 960, x, 24, 288, one, y, 40, 480, 3)"""
    environ = {"LD_PRELOAD": report["preload"], "HOSTFIT_GEMM_CHECK": 1}
    assert "1 differed" in terminal.run("python3", "-c", code, **environ).stderr


@pytest.mark.parametrize("beside_mkl", [False, True])
def test_a_routine_that_only_shares_a_bare_name_is_left_alone(served, beside_mkl):
    terminal, report = served
    terminal.compile("own.so", FOREIGN)
    (terminal.folder / "own.c").write_text(f"""#include <dlfcn.h>
#include <stdio.h>
{FOREIGN.partition("{")[0]};
int main(int count, char **words) {{
    for (int turn = 0; turn < 3; turn++, dlopen(words[1], RTLD_NOW))
        printf("%.2f ", sgemm(1, .5, 1, .25, {", ".join(["1"] * 14)}, 7));
}}""")
    terminal.run("cc", "own.c", "./own.so", "-Wl,-z,now", "-o", "own")
    mkl = next(Path(os.environ["HOSTFIT_TEST_PYTHON"]).parents[1].glob("lib/libmkl_rt.so*"))
    said = terminal.run("./own", mkl if beside_mkl else "./own.so", LD_PRELOAD=report["preload"])
    assert said.stdout == "716.75 " * 3
