"""The preload leaves the floating-point flags, traps and modes as the program's BLAS would."""

import os

import pytest

from hostfit.hwinfo import probe
from hostfit.tuner.engine.backend import spell
from hostfit.tuner.engine.logic import Logic, Row
from hostfit.tuner.gemm import Number, Size
from hostfit.tuner.host.kernels import Form, Kernel, Packing
from hostfit.tuner.host.toolchain import find_toolchain

pytestmark = [pytest.mark.device, pytest.mark.long]

# Plain loops, with each sum started from its last term.
BLAS = r"""
int calls;
int openblas_get_num_threads(void) { return 2; }
#define GEMM(name, real) \
void name(int o, int ta, int tb, int m, int n, int k, real alpha, const real *a, int lda, \
          const real *b, int ldb, real beta, real *c, int ldc) { \
    calls++; \
    for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) { \
        real sum = beta ? c[i + j * ldc] : 0; \
        for (int p = k; p--;) sum = __builtin_fma(a[i + p * lda], b[p + j * ldb], sum); \
        c[i + j * ldc] = sum; \
    } \
}
GEMM(cblas_sgemm, float) GEMM(cblas_dgemm, double)
"""
PROGRAM = r"""
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
enum { N = 512, K = 64 };
extern int calls;
void GEMM(int, int, int, int, int, int, real, real *, int, real *, int, real, real *, int);
static real a[M * K], b[K * N], c[M * N];
static void show(const char *title, real in_a, real in_b, real beta, int earlier) {
    for (int i = 0; i < M * K; i++) a[i] = i < M ? in_a : 1;
    for (int i = 0; i < K * N; i++) b[i] = i == K * (N - 1) ? in_b : 1; /* for the last thread */
    for (int i = 0; i < M * N; i++) c[i] = 0;
    feclearexcept(FE_ALL_EXCEPT), feraiseexcept(earlier), calls = 0;
    GEMM(102, 111, 111, M, N, K, 1, a, M, b, K, beta, c, M);
    const int flags = fetestexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW | FE_DIVBYZERO);
    printf("%s: %d %a\n", title, flags, isnan(c[M * N - 1]) ? 0.5 : c[M * N - 1]);
    fprintf(stderr, "%s: %d\n", title, calls);
}
int main(void) {
    const real least = sizeof(real) == 4 ? FLT_MIN : DBL_MIN, most = 1 / least;
    show("infinity", 1, -INFINITY, 0, 0);
    show("infinity, added to C", 1, -INFINITY, 1, 0);
    show("an earlier flag", 1, -INFINITY, 0, FE_INVALID | FE_DIVBYZERO);
    show("a quiet NaN", 1, NAN, 0, 0);
    show("a tiny term", least, least, 0, 0);
    show("invalid", 0, INFINITY, 0, 0);
    show("invalid, added to C", 0, INFINITY, 1, 0);
    show("overflow", most, most, 0, 0);
    fesetround(FE_TOWARDZERO);
    for (int turn = 0; turn < 20; turn++) show("rounding", -1, 0x1p-60, 0, 0);
    fesetround(FE_TONEAREST);
    if (feenableexcept(FE_INVALID) != -1) show("trapped", 1, -INFINITY, 0, 0);
}
"""
SIZES = [(3, Number.F32), (1, Number.F64)]  # fewer rows than any vector has lanes


@pytest.fixture(scope="module")
def preload(new_terminal, tmp_path_factory):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    terminal, machine = new_terminal(), probe()
    kernel = spell(Kernel(Form.OUTER, False, 1, 4, pack_a=Packing.PACKED, threads_n=2))
    rows = (Row.of(Size(m, 512, 64, type=number), 2, 1, kernel) for m, number in SIZES)
    identity = find_toolchain(machine).identity
    Logic(1, "host", machine.fingerprint, identity, (*rows,)).write(terminal.folder / "logic.yaml")
    slow = "".join(f"void {each}gemm_() {{ usleep(50000); }}" for each in "sd")
    terminal.compile("slow.so", f"int usleep(unsigned); {slow}")
    words = ("--logic=logic.yaml", "--threads=2", "--blas=slow.so")
    work = tmp_path_factory.mktemp("flags")
    return terminal.json("tune.library", "host", *words, "--work", work)["preload"]


@pytest.mark.parametrize(("m", "number"), SIZES)
def test_flags_and_results_are_those_of_the_blas(terminal, preload, m, number):
    terminal.compile("blas.so", BLAS, "-lm")
    names = f"-DM={m}", f"-Dreal={number.traits.c_name}", f"-DGEMM=cblas_{number.letter}gemm"
    terminal.compile("app", PROGRAM, *names, "-frounding-math", "./blas.so", "-lm")
    plain, under = terminal.run("./app"), terminal.run("./app", LD_PRELOAD=preload)
    assert under.stdout == plain.stdout
    assert terminal.run("./app", LD_PRELOAD=preload, HOSTFIT_GEMM_CHECK=1).stdout == plain.stdout
    forwarded = {line[:-3] for line in under.stderr.splitlines() if line.endswith(": 1")}
    assert forwarded - {"trapped"} == {"invalid", "overflow"}
