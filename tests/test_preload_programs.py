"""Real numpy, scikit-learn, MKL and PyTorch under a preload that serves them on two threads."""

import os
import platform
from pathlib import Path

import pytest

from hostfit.tuner.doors.ledger import Ledger

pytestmark = [pytest.mark.device, pytest.mark.long]
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL is for x86-64")

PRELUDE = """
import os, pathlib, re, signal, sys, threading, warnings
warnings.simplefilter("error")
signal.alarm(240)
def threads(): return set(os.listdir("/proc/self/task"))
def in_thread(run):
    thread = threading.Thread(target=run)
    thread.start(), thread.join()
def in_child(run):
    sys.stdout.flush()
    if not os.fork():
        signal.alarm(120), run(), sys.stdout.flush(), os._exit(0)
    assert os.wait()[1] == 0
def runtimes():
    maps = pathlib.Path("/proc/self/maps").read_text()
    return sorted(set(re.findall(r"(?m)/(lib[gi]?omp[^/ ]*)$", maps)))
"""
NUMPY = """
import numpy as np, threadpoolctl
w, x = np.ones((1536, 384), "f"), np.ones((16, 384), "f")
def product(): assert ((x @ w.T) == 384).all()
"""
TORCH = """
import torch
w, x = torch.ones(1536, 384), torch.ones(16, 384)
def product(): assert ((x @ w.T).numpy() == 384).all()
"""
MKL = """
import ctypes, numpy as np
mkl = ctypes.CDLL("./module.so")
def product(m=1536, n=16, k=384):
    a, c = np.ones(max(m, n) * k, "f"), np.zeros(m * n, "f")
    mkl.multiply(m, n, k, a.ctypes, c.ctypes)
    assert (c == k).all()
"""
MKL_MODULE = """
void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                 float *, int);
void multiply(int m, int n, int k, float *a, float *c) {
    cblas_sgemm(102, 112, 111, m, n, k, 1, a, k, a, k, 0, c, m);
}
"""


@pytest.fixture(scope="module")
def python(lacking):
    return os.environ.get("HOSTFIT_TEST_PYTHON") or lacking("the Python of tests/programs.txt")


@pytest.fixture
def under(terminal, python, two_threads):
    """Runs Python code, and returns its words and the served calls by the threads of their BLAS."""

    def run(code, **environ):
        environ = {"OMP_NUM_THREADS": 2, "LD_PRELOAD": two_threads["preload"]} | environ
        with Ledger() as ledger:
            said = terminal.run(python, "-c", PRELUDE + code, **environ, **ledger.variables).stdout
            served = {}
            for row in ledger.read().rows:
                served[row.threads] = served.get(row.threads, 0) + row.served
        return said.split(), {threads: count for threads, count in served.items() if count}

    return run


def test_numpy_gets_no_openmp_and_its_limits_hold_in_every_thread(under):
    code = """
def count():
    before = threads(); product(); print(len(threads() - before))
with threadpoolctl.threadpool_limits(1, user_api="blas"): count(), in_thread(count)
count(), print(runtimes())
"""
    assert under(NUMPY + code) == (["0", "0", "1", "[]"], {1: 2, 2: 1})
    assert under(NUMPY + code, OPENBLAS_NUM_THREADS=1) == (["0", "0", "0", "[]"], {1: 3})


def test_scikit_learn_works_in_the_child_of_a_served_parent(under):
    code = """
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPRegressor
points = np.random.default_rng(0).random((4000, 384), np.float32)
def cluster(): print(round(KMeans(4, n_init=1, random_state=0).fit(points).inertia_, -2))
def train():
    model = MLPRegressor(hidden_layer_sizes=1536, random_state=0)
    model.partial_fit(points[:16], points[:16, 0])
    model.coefs_[0] = np.asfortranarray(model.coefs_[0])
    print(round(float(model.predict(points[:16]).sum()), 1))
product(), in_child(cluster), cluster(), train(), print(runtimes())
"""
    said, served = under(NUMPY + code)
    assert (said, served[2] >= 2) == (under(NUMPY + code, LD_PRELOAD="")[0], True)


@x86_only
@pytest.mark.parametrize("layer", ["intel", "gnu", "rt"])
def test_mkl_is_right_on_its_own_runtime_and_its_limits_hold(terminal, python, under, layer):
    folder = Path(python).parent.parent / "lib"
    parts = ["rt"] if layer == "rt" else ["intel_lp64", f"{layer}_thread", "core"]
    libraries = [next(folder.glob(f"libmkl_{part}.so.*")) for part in parts]
    libraries += {"intel": [folder / "libiomp5.so"], "gnu": ["-fopenmp"], "rt": []}[layer]
    terminal.compile("module.so", MKL_MODULE, *libraries, "-lm", f"-Wl,-rpath,{folder}")
    code = """
for _ in range(5): product(400, 400, 400)
before = threads(); product(); print(len(threads() - before), runtimes())
mkl.MKL_Set_Num_Threads_Local(1), product(), in_thread(product)
"""
    said, served = under(MKL + code, MKL_DYNAMIC="false")
    assert (said, served) == (
        under(MKL + code, MKL_DYNAMIC="false", LD_PRELOAD="")[0],
        {1: 1, 2: 2},
    )
    code = "before = threads(); product(); print(len(threads() - before))"
    limits = {"MKL_NUM_THREADS": 1, "MKL_DOMAIN_NUM_THREADS": "MKL_DOMAIN_BLAS=1"}
    limits |= {"OMP_THREAD_LIMIT": 1} | ({} if layer == "gnu" else {"KMP_LIBRARY": "serial"})
    for name, value in limits.items():
        assert under(MKL + code, **{name: value}) == (["0"], {1: 1}), name


@x86_only
def test_pytorch_is_served_on_its_own_team_and_set_num_threads_holds(under):
    code = """
torch.set_num_threads(1)
before = threads(); product(); print(len(threads() - before))
torch.set_num_threads(2), torch.ones(1 << 22).exp()
before = threads(); product(); print(len(threads() - before))
def alone(): torch.set_num_threads(1), product()
in_thread(alone)
print(runtimes())
"""
    said, served = under(TORCH + code)
    assert (said[:2], served) == (["0", "0"], {1: 2, 2: 1})
    assert said == under(TORCH + code, LD_PRELOAD="")[0]


@x86_only
def test_pytorch_works_in_the_child_of_a_parent_that_numpy_served(under):
    code = """
def child():
    import torch
    print(int((torch.ones(16, 384) @ torch.ones(1536, 384).T).exp2().isinf().sum()))
product(), in_child(child)
"""
    said, served = under(NUMPY + code)
    assert (said, served[2] >= 1) == ([str(16 * 1536)], True)
