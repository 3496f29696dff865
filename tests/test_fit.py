"""`tune.trace`, the preload library, `fit` and its profiles, on real programs and real BLAS."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from hostfit.tuner.doors.comparison import COMPARING, Comparison
from hostfit.tuner.doors.ledger import Handling, Ledger

pytestmark = pytest.mark.device

NUMPY = """
import os, threading, numpy as np
a, w, d = np.ones((8, 96), "f"), np.ones((200, 96), "f"), np.ones((30, 50))
threads = [threading.Thread(target=lambda: [a @ w.T for _ in range(50)]) for _ in range(4)]
[each.start() for each in threads], [each.join() for each in threads]
d[:, :20] @ np.ones(20)
if not os.fork():
    a @ w.T
    os._exit(0)
os.wait()
print((a @ w.T).sum())
"""
# Each way to ask for the same product. It prints the sum of each answer.
CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
typedef const INTEGER *I;
void sgemm_(char *, char *, I, I, I, float *, float *, I, float *, I, float *, float *, I);
void sgemv_(char *, I, I, float *, float *, I, float *, I, float *, float *, I);
void cblas_sgemm(int, int, int, INTEGER, INTEGER, INTEGER, float, float *, INTEGER, float *,
                 INTEGER, float, float *, INTEGER);
void cblas_sgemv(int, int, INTEGER, INTEGER, float, float *, INTEGER, float *, INTEGER, float,
                 float *, INTEGER);
static float a[200 * 99], b[8 * 99], c[203 * 8], alpha = 2, beta = 0.5;
static void show(void) {
    double sum = 0;
    for (int i = 0; i < 203 * 8; i++) sum += c[i] * (i % 5), c[i] = 2;
    printf("%.0f\n", sum);
}
int main(int count, char **words) {
    const INTEGER m = 200, n = 8, k = 96, ld = 99, ldc = 203, one = 1, two = 2;
    for (int i = 0; i < 200 * 99; i++) a[i] = i % 7 - 3, b[i % (8 * 99)] = i % 11;
    for (int turn = atoi(words[1]); turn--;)
        sgemm_("t", "N", &m, &n, &k, &alpha, a, &ld, b, &ld, &beta, c, &ldc);
    show();
    cblas_sgemm(101, 111, 112, n, m, k, alpha, b, ld, a, ld, beta, c, ldc), show();
    sgemv_("T", &k, &m, &alpha, a, &ld, b, &one, &beta, c, &one), show();
    cblas_sgemv(101, 111, m, k, alpha, a, ld, b, 1, beta, c, 1), show();
    sgemv_("T", &k, &m, &alpha, a, &ld, b, &two, &beta, c, &one), show();
    sgemm_("N", "N", &n, &n, &n, &alpha, a, &ld, b, &ld, &beta, c, &ldc), show();
}
"""
MARKING_BLAS = """
void sgemm_(char *ta, char *tb, int *m, int *n, int *k, float *alpha, float *a, int *lda, float *b,
            int *ldb, float *beta, float *c, int *ldc) { *c = MARK; }
"""
EXTENSION = """void sgemm_();
int ask(int m, int n, int k) {
    static float a[200 * 96], c[200 * 8], one = 1;
    *c = 0;
    sgemm_("T", "N", &m, &n, &k, &one, a, &k, a, &k, &one, c, &m);
    return *c;
}
"""
TWO_LIBRARIES = """import ctypes
first, second = ctypes.CDLL("./ask7.so"), ctypes.CDLL("./ask9.so")
print(first.ask(2, 2, 2), second.ask(2, 2, 2), first.ask(2, 2, 2), second.ask(200, 8, 96))
"""
# Its score is made up from its environment, so that no test depends on a real time.
SCORED = """#!/bin/sh
case $LD_PRELOAD in
*tcmalloc*) exit 3 ;;
*mimalloc*) sleep 600 ;;
*jemalloc*) score=40 ;;
esac
case $GLIBC_TUNABLES in *trim*) "$1" -c 'import time; x = b"1" * (400 << 20); time.sleep(1)' ;; esac
echo "score 1, final score ${score-100}"
"""


@pytest.fixture(scope="module")
def blas(lacking):
    """Netlib's, by the width of its integers."""
    found = {
        "int": next(Path("/usr/lib").glob("*/blas/libblas.so.3"), None),
        "long": next(Path("/usr/lib").glob("*/blas64/libblas64.so.3"), None),
    }
    return found if all(found.values()) else lacking("libblas3 or libblas64-3")


def build_caller(terminal, blas, integer):
    (terminal.folder / "caller.c").write_text(CALLER)
    words = (f"-DINTEGER={integer}", blas[integer], f"-Wl,-rpath,{blas[integer].parent}")
    terminal.run("cc", "caller.c", *words, "-o", integer)
    return f"./{integer}"


@pytest.fixture(scope="module")
def preloaded(new_terminal):
    """A terminal, and the variables that preload a library. Its rival always loses."""
    terminal = new_terminal()
    (terminal.folder / "sizes.csv").write_text("m,n,k,ta\n200,8,96,T\n200,1,96,T\n")
    routines = (f"void sgem{each}_() {{ usleep(20000); }}" for each in "mv")
    terminal.compile("slow.so", f"int usleep(unsigned); {' '.join(routines)}")
    words = ("--shapes=sizes.csv", "--budget=2", "--threads=1", "--blas=slow.so")
    report = terminal.json("tune.library", "host", *words)
    assert (report["served"], report["baseline"]) == (
        ["200x8x96 TN", "200x1x96 TN"],
        "slow.so",
    )
    path = Path(report["preload"])
    environ = {"LD_PRELOAD": path.name, "LD_LIBRARY_PATH": path.parent, "OMP_NUM_THREADS": 1}
    return terminal, environ


@pytest.mark.usefixtures("shared_probes")
def test_a_trace_counts_across_threads_and_children_and_is_a_workload(terminal):
    result = terminal.invoke("tune.trace", "--json", "--", sys.executable, "-c", NUMPY)
    shapes = {row["m"]: row for row in json.loads(result.stdout)["shapes"]}
    assert [shapes[200][key] for key in ("n", "k", "trans_a", "calls")] == [8, 96, "T", 202]
    assert [shapes[30][key] for key in ("n", "k", "lda", "type")] == [1, 20, 50, "f64"]
    assert "153600" in result.stderr
    assert len(terminal.json("tune.shapes", "work/trace.csv")["shapes"]) == 2
    assert "status 4" in terminal.invoke("tune.trace", "--", "sh", "-c", "exit 4", status=1).stderr


@pytest.mark.long
@pytest.mark.parametrize("integer", ["int", "long"])
def test_a_system_blas_is_traced_and_served_with_either_width(preloaded, blas, integer):
    terminal, environ = preloaded
    program = build_caller(terminal, blas, integer)
    shapes = terminal.json("tune.trace", "--", program, 3)["shapes"]
    assert sorted((row["routine"], row["m"], row["n"], row["calls"]) for row in shapes) == [
        ("cblas_sgemm", 200, 8, 1),
        ("cblas_sgemv", 200, 1, 1),
        ("sgemm_", 8, 8, 1),
        ("sgemm_", 200, 8, 3),
        ("sgemv_", 200, 1, 2),
    ]
    assert terminal.run(program, 3, **environ).stdout == terminal.run(program, 3).stdout
    checked = terminal.run(program, 3, HOSTFIT_GEMM_CHECK=1, **environ)
    assert checked.stderr == "hostfit: checked 6 calls, and 0 differed\n"


@pytest.mark.long
def test_a_variable_reports_what_was_served_and_forwarded(preloaded, blas):
    terminal, environ = preloaded
    line = f"{build_caller(terminal, blas, 'int')} 3; true"
    said = terminal.run("sh", "-c", line, HOSTFIT_GEMM_REPORT=1, **environ).stderr
    assert re.fullmatch(r"hostfit: int served 6 calls in .* forwarded 2 in .*\n(.*\n){2}", said)
    assert "forwarded 8x8x8 NN (sgemm_, threads: 1): 1 call" in said


@pytest.mark.long
def test_a_comparison_shares_and_checks_the_calls_in_one_process(preloaded, blas):
    terminal, environ = preloaded
    program = build_caller(terminal, blas, "int")
    with Ledger() as ledger:
        compared = terminal.run(program, 320, **environ, **{COMPARING: 1}, **ledger.variables)
        trace = ledger.read()
    assert compared.stdout == terminal.run(program, 320).stdout
    rows = [row for row in trace.rows if (row.routine, row.size.m) == ("sgemm_", 200)]
    ways = Handling.SERVED, Handling.FORWARDED, Handling.AGREED
    counts = [sum(row.calls for row in rows if row.handling is each) for each in ways]
    assert counts == [160, 140, 20]
    # The other size is called only once in each way, so its checks are what is timed.
    assert {str(each) for each in Comparison([trace]).ratios} == {"200x8x96 TN", "200x1x96 TN"}


@pytest.mark.long
def test_numpy_is_served(preloaded):
    terminal, environ = preloaded
    checked = terminal.run(sys.executable, "-c", NUMPY, HOSTFIT_GEMM_CHECK=1, **environ)
    assert "checked 201 calls, and 0 differed" in checked.stderr
    assert terminal.run(sys.executable, "-c", NUMPY, **environ).stdout == "153600.0\n"


@pytest.mark.long
def test_kernels_for_one_thread_leave_a_call_to_a_blas_that_would_use_more(preloaded):
    terminal, environ = preloaded
    code = "import numpy, threadpoolctl; threadpoolctl.threadpool_limits(16)" + NUMPY
    assert terminal.run(sys.executable, "-c", code, HOSTFIT_GEMM_CHECK=1, **environ).stderr == ""


@pytest.mark.long
def test_each_caller_reaches_its_own_blas_and_a_difference_is_found(preloaded):
    terminal, environ = preloaded
    (terminal.folder / "blas.c").write_text(MARKING_BLAS)
    (terminal.folder / "ask.c").write_text(EXTENSION)
    for mark in (7, 9):
        shared = ("cc", "-shared", "-fPIC", "-std=gnu11", "-o")
        terminal.run(*shared, f"blas{mark}.so", f"-DMARK={mark}", "blas.c")
        terminal.run(*shared, f"ask{mark}.so", "ask.c", f"./blas{mark}.so")
    command = (sys.executable, "-c", TWO_LIBRARIES)
    assert terminal.run(*command, **environ).stdout == "7 9 7 0\n"
    checked = terminal.run(*command, HOSTFIT_GEMM_CHECK=1, **environ)
    assert checked.stdout == "7 9 7 9\n"
    assert "sgemm_ differs at 200x8x96" in checked.stderr


@pytest.mark.long
def test_a_c_program_gets_tuned_kernels_that_outlive_the_work_folder(terminal, blas):
    program = build_caller(terminal, blas, "int")
    # The score says whether the library is there. That it wins at this size is for fit to find.
    line = f"{program} 1000; case $LD_PRELOAD in *hostfit_preload*) echo t=1;; *) echo t=2;; esac"
    fit = terminal.json("fit", "--name=c", "--budget=2", "--metric=t=(.)", "--", "sh", "-c", line)
    assert (fit["speedup"], [each["name"] for each in fit["changes"]]) == (2, ["gemm"])
    assert [Path(each["path"]).resolve() for each in fit["replaced"]] == [blas["int"].resolve()]
    assert (fit["gemm"]["sizes"][0]["size"], fit["gemm"]["sizes"][0]["served"]) == (
        "200x8x96 TN",
        1,
    )
    assert "200x8x96 TN" in Path(fit["report"]).read_text()
    terminal.invoke("profile.export", "c", "out")
    for folder in ("cache", "data"):
        shutil.rmtree(terminal.folder / folder)
    result = terminal.run("out/run", program, 3, HOSTFIT_GEMM_CHECK=1, PATH="/usr/bin:/bin")
    assert result.stdout == terminal.run(program, 3).stdout
    assert "and 0 differed" in result.stderr
    # A batch that the fit never saw is served too.
    (terminal.folder / "caller.c").write_text(CALLER.replace("n = 8,", "n = 7,"))
    terminal.run("cc", "caller.c", "-DINTEGER=int", blas["int"], "-o", "other")
    environ = {"HOSTFIT_GEMM_CHECK": 1, "LD_LIBRARY_PATH": blas["int"].parent}
    result = terminal.run("out/run", "./other", 3, **environ)
    assert result.stderr == "hostfit: checked 6 calls, and 0 differed\n"
    assert any(each.startswith("200x1..") for each in fit["gemm"]["stretches"])


@pytest.fixture(scope="module")
def fitted(new_terminal, lacking):
    for name in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"):
        next(Path("/usr/lib").glob(f"*/{name}"), None) or lacking(name)
    terminal = new_terminal()
    (terminal.folder / "app").write_text(SCORED)
    words = ("fit", "--name=app", "--thorough", "--json", r"--metric=score (\d+)", "--")
    return terminal, terminal.invoke(*words, "sh", "app", sys.executable, "<b>")


@pytest.mark.long
def test_candidates_that_fail_hang_or_take_too_much_memory_are_dropped(fitted):
    fit, said = json.loads(fitted[1].stdout), fitted[1].stderr
    assert (fit["speedup"], fit["before"]["median"], fit["after"]["median"]) == (2.5, 100, 40)
    assert [(each["name"], each["contribution"]) for each in fit["changes"]] == [
        ("jemalloc", pytest.approx(2.5))
    ]
    faults = {each["name"]: each["fault"] or each["left_out"] for each in fit["candidates"]}
    assert "status 3" in faults["tcmalloc"]
    assert "did not end" in faults["mimalloc"]
    assert "allowance" in faults["glibc"]
    assert "0% of its time in GEMM" in faults["gemm"]
    assert said.startswith("The command will run about")
    assert "&lt;b&gt;" in Path(fit["report"]).read_text()


@pytest.mark.long
def test_a_profile_is_applied_listed_exported_and_removed(fitted, terminal):
    shutil.copytree(fitted[0].folder, terminal.folder, dirs_exist_ok=True)
    run, profile = ("env.run", "--profile=app"), terminal.folder / "data/hostfit/profiles/app"
    maps = terminal.invoke(*run, "--", "cat", "/proc/self/maps").stdout
    assert str(profile / "lib/libjemalloc") in maps
    assert "NUM_THREADS" not in terminal.invoke(*run, "--", "env").stdout
    assert "score 100" in terminal.invoke(*run, "-c", "--", "sh", "app").stdout
    line = 'eval "$(invoke env.init --profile app)"; sh app; eval "$(invoke env.undo)"; sh app'
    assert terminal.run("sh", "-c", line).stdout.split()[4::5] == ["40", "100"]
    assert terminal.invoke("profile.list").stdout.split()[4:7] == ["app", "2.50", "jemalloc"]
    assert "2.50 times as fast" in terminal.invoke("profile.show", "app").stdout

    terminal.invoke("profile.export", "app", "out")
    (terminal.folder / "out/Dockerfile").write_text("mine")
    terminal.invoke("profile.export", "app", "out")
    assert (terminal.folder / "out/Dockerfile").read_text() == "mine"
    assert "score 40" in terminal.run("out/run", "sh", "app").stdout
    assert "oversize" in terminal.run("out/run", "printenv", "MALLOC_CONF").stdout

    stored = json.loads((profile / "profile.json").read_text())
    stored["machine"]["model_name"], stored["cpuinfo"] = "Another", "model name\t: Another"
    (profile / "profile.json").write_text(json.dumps(stored))
    assert "model_name is Another there" in terminal.refusal(*run, "--", "true", status=1)
    terminal.invoke("profile.export", "app", "out")
    elsewhere = terminal.run("out/run", "sh", "app")
    assert ("score 40" in elsewhere.stdout, elsewhere.stderr) == (True, "")  # an allocator fits
    assert "score 40" in terminal.invoke(*run, "--partial", "--", "sh", "app").stdout

    terminal.invoke("profile.remove", "app")
    assert "there is no profile 'app'" in terminal.refusal(*run, "--", "true")
    assert "cannot name a profile" in terminal.refusal("profile.remove", "..")


@pytest.mark.long
def test_where_nothing_helps_the_default_is_kept(terminal):
    said = terminal.invoke("fit", "--name=fit", "--metric=7", "--", "echo", "7").stdout
    assert "Nothing beat the noise, so the default is kept" in said
    assert terminal.json("profile.show", "fit")["speedup"] == 1
    assert "PRELOAD" not in terminal.invoke("env.run", "--profile", "fit", "--", "env").stdout
    said = terminal.refusal("fit", "--name=fit", "--", "false", status=1)
    assert said.startswith("This will replace the profile fit.")
    assert terminal.json("profile.show", "fit")["command"] == "echo 7"
    assert "kept as fit.old-1" in said
    terminal.invoke("fit", "--name=fit", "--metric=7", "--", "echo", "7", "a\x7f\x96\udcff\n")
    assert terminal.json("profile.show", "fit")["command"] == "echo 7 'a\x7f\x96\udcff\n'"
    assert terminal.json("profile.show", "fit.old-1")["command"] == "echo 7"


@pytest.mark.parametrize("damage", ["[]", "{", '{"speedup": 1}', "[" * 99_999], ids=len)
@pytest.mark.long
def test_a_damaged_result_is_named_and_the_profile_still_applies(fitted, terminal, damage):
    shutil.copytree(fitted[0].folder, terminal.folder, dirs_exist_ok=True)
    (terminal.folder / "data/hostfit/profiles/app/result.json").write_text(damage)
    assert "result.json is damaged" in terminal.refusal("profile.show", "app", status=1)
    assert "result.json is damaged" in terminal.invoke("profile.list").stderr
    assert "score 40" in terminal.invoke("env.run", "--profile=app", "--", "sh", "app").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("--", "sh", "-c", "echo no data; exit 9"), 1, "exited with status 9:\nno data"),
        (("--metric=x=(.)", "--", "echo", "x=y"), 1, "printed no positive number"),
        (("--", "no-such-program"), 1, "cannot run 'no-such-program'"),
        (("--metric=(", "--", "true"), 2, "not a regular expression"),
        (("--name=../x", "--", "true"), 2, "cannot name a profile"),
        (("--duration=1", "--", "true"), 2, "needs a --metric"),
        (("--ready=true", "--", "true"), 2, "needs --load"),
        (("--try=A", "--", "true"), 2, "--try takes NAME=A,B"),
        (("--tolerance=-1", "--", "true"), 2, "--tolerance must be 0 or more"),
        (("--input=absent", "--", "true"), 1, "absent: No such file"),
        (("--answer=x", "--", "true"), 1, "printed no match of --answer"),
        (("--time-limit=0.3", "--", "sleep", "99"), 1, "passed before the first run ended"),
        ((), 2, "the command is missing"),
    ],
)
@pytest.mark.usefixtures("shared_probes")
def test_a_fit_that_cannot_start_says_why_and_keeps_nothing(terminal, words, status, message):
    assert message in terminal.refusal("fit", *words, status=status)
    assert not (terminal.folder / "data").exists()


@pytest.mark.long
def test_a_fit_on_a_busy_machine_says_so_and_keeps_nothing(terminal, crowd):
    work = "import time\nwhile time.process_time() < 0.15: pass"
    words = ("fit", "--time-limit=8", "--", sys.executable, "-c", work)
    terminal.refusal("fit", "--", "false", status=1)  # which builds the probes
    with crowd(3):
        assert "too busy" in terminal.refusal(*words, status=1, HOSTFIT_ALLOW_BUSY="")
    assert terminal.json("profile.list") == {"profiles": []}


@pytest.mark.long
def test_a_trace_on_a_busy_machine_gives_counts_and_no_times(terminal, crowd):
    terminal.invoke("tune.trace", "--", "true")  # which builds the tracer
    with crowd(3):
        traced = terminal.json("tune.trace", "--", sys.executable, "-c", NUMPY)
    assert {each["seconds"] for each in traced["shapes"]} == {None}
    assert len(terminal.json("tune.shapes", "work/trace.csv")["shapes"]) == len(traced["shapes"])
