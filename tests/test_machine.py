"""`tune.machine`, and the fits that start from its kernels."""

import json
import sys
from pathlib import Path

import pytest

from hostfit.hwinfo import probe
from hostfit.tuner import Observer
from hostfit.tuner.gemm import Number
from hostfit.tuner.host.classes import classes_for
from hostfit.tuner.host.machine import MachineKernels, Need

pytestmark = [pytest.mark.device, pytest.mark.long, pytest.mark.usefixtures("shared_probes")]

SLOW_BLAS = """#include <unistd.h>
void sgemm_(char *ta, char *tb, int *m, int *n, int *k, float *alpha, float *a, int *lda, float *b,
            int *ldb, float *beta, float *c, int *ldc) {
    usleep(3000 + 30 * *n);
    for (int j = 0; j < *n; j++)
        for (int i = 0; i < *m; i++)
            c[i + j * *ldc] = *k;
}"""
PROGRAM = """#include <stdio.h>
#include <stdlib.h>
void sgemm_();
int main(int count, char **words) {
    int m = 160, n = atoi(words[1]), k = 192;
    float one = 1, zero = 0, *x = malloc(4 * k * (m + n)), *y = malloc(4 * m * n);
    for (int at = 0; at < k * (m + n); at++) x[at] = 1;
    for (int at = 0; at < 20; at++) sgemm_("T", "N", &m, &n, &k, &one, x, &k, x, &k, &zero, y, &m);
    printf("%g\\n", y[m * n - 1]);
}"""


@pytest.mark.parametrize("words", [["--budget=0"], ["--threads=-1"], ["--threads=9999"]])
def test_a_bad_option_is_named(terminal, words):
    assert words[0].split("=")[0] in terminal.refusal("tune.machine", *words)


def test_a_damaged_or_partial_library_is_not_taken(tmp_path):
    own, classes = MachineKernels(probe(), tmp_path, True), [*classes_for([Number.F32])][:2]
    need, short = Need(classes, [Number.F32], 1), 0.01
    kernels = own.tune(need, short, Observer())
    assert (own.find(need, short), own.find(need), own.find(need, 1)) == (kernels, None, None)
    assert own.find(need._replace(classes=classes[:1])) == kernels
    assert own.find(need._replace(threads=2), short) is None
    for path in (*kernels, *tmp_path.rglob("ready.json")):
        whole = path.read_bytes()
        path.write_text('{"asked": null}')
        assert own.find(need, short) is None
        path.write_bytes(whole)


def test_it_is_tuned_once_and_a_fit_on_one_batch_then_serves_every_other(terminal):
    first = terminal.json("tune.machine", "--budget=3", "--threads=1")
    assert not first["cached"]
    assert {each["type"] for each in first["classes"]} == {*first["families"]} >= {"f32", "q8"}
    assert any(each["gflops"] for each in first["classes"])
    built = Path(first["library"]).stat().st_mtime_ns
    assert (
        "were already tuned" in terminal.invoke("tune.machine", "--budget=3", "--threads=1").stdout
    )

    terminal.compile("blas.so", SLOW_BLAS)
    terminal.compile("app", PROGRAM, terminal.folder / "blas.so")
    words = *terminal.with_one_lever("TunedKernels"), "fit", "--json", "--budget=1", "--", "./app"
    fitted = terminal.run(*words, 700, OMP_NUM_THREADS=1)
    result = json.loads(fitted.stdout)
    assert "tuned first" not in fitted.stderr
    assert Path(first["library"]).stat().st_mtime_ns == built
    assert "m: 1472" in (Path(result["profile"]).parent / "default/host.yaml").read_text()
    rows = result["gemm"]["rows"]
    assert rows["seen"] == [700]
    assert all(each["ratio"] > 1 for each in rows["gains"])
    assert "saw only one number of rows, 700" in Path(result["report"]).read_text()
    hostfit = Path(sys.executable).with_name("hostfit")
    for batch in 1, 350, 5000:
        words = hostfit, "env.run", "--profile=default", "--", "./app", batch
        ran = terminal.run(*words, HOSTFIT_GEMM_REPORT=1, OMP_NUM_THREADS=1)
        assert (ran.stdout, "served 20 calls" in ran.stderr) == ("192\n", True)
