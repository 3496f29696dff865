"""The lever `torch`, in a real PyTorch."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hostfit.processes import BuildError
from hostfit.tuner.doors.pytorch.extension import Copy, Loader, PyTorch
from hostfit.tuner.doors.pytorch.renewal import renew
from hostfit.tuner.doors.rules import Served, served_in
from hostfit.tuner.gemm import Number, Size, Trans

pytestmark = [pytest.mark.device, pytest.mark.long, pytest.mark.usefixtures("shared_probes")]

PROGRAMS = Path(__file__).with_name("pytorch")
RELEASED_RULES = Path(__file__).with_name("released") / "0.2.0" / "pytorch-rules.json"
PRODUCT = """
import torch
torch.set_num_threads(1)
w, x = torch.full((48, 32), 2.0).bfloat16(), torch.ones(3, 32).bfloat16()
print(int((x @ w.T).sum()), int((x[:2] @ w.T).sum()))
"""
SUMS = "9216 6144\n"
SERVED = Served(FIRST := Size(48, 3, 32, Trans.T, type=Number.BF16), last=replace(FIRST, n=5))


@pytest.fixture(scope="module")
def python(lacking):
    return os.environ.get("HOSTFIT_TEST_PYTHON") or lacking("HOSTFIT_TEST_PYTHON")


@pytest.fixture(scope="module")
def loader(new_terminal, python, built_once, host_logic):
    terminal = new_terminal()
    torch = PyTorch(
        Path(terminal.run(python, "-c", "import torch; print(*torch.__path__)").stdout[:-1])
    )
    host_logic(terminal.folder / "logic.yaml", [Size(8, 8, 8)], 1)
    terminal.invoke("tune.library", "host", "--logic=logic.yaml", "--until=build")
    kernels = terminal.folder / "work/host/library/install/lib/libhostfit_gemm.so"
    return Loader(torch, torch.build_extension(built_once), kernels)


@pytest.fixture
def hook(loader, terminal):
    return loader.write(terminal.folder, [SERVED], [Copy(1, Number.F16, 0)])


@pytest.mark.parametrize("is_refused", [False, True], ids=["as it is", "without userfaultfd"])
def test_pytorch_behaves_as_before_and_no_copy_goes_stale(terminal, python, hook, is_refused):
    words = (
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
    )
    environ = {"TORCHINDUCTOR_CACHE_DIR": terminal.folder / "inductor"}
    if is_refused:
        environ["REFUSE_USERFAULTFD"] = 1
        words += "-k", "not converted and not 16_bit"
    terminal.run(python, *words, PROGRAMS / "behaviour.py", PYTHONPATH=hook, **environ)


def test_the_package_the_library_and_the_headers_may_lie_apart_as_in_conda(loader, terminal):
    prefix, wheel = terminal.folder / "prefix", loader.torch.folder
    (package := prefix / "lib/python3.12/site-packages/torch").joinpath("lib").mkdir(parents=True)
    (package / "include").mkdir()
    (prefix / "include").symlink_to(wheel / "include")
    (library := prefix / "lib/libtorch_cpu.so").touch()
    (package / "lib" / library.name).symlink_to(library)
    found = PyTorch.with_library(library)
    assert (found.folder, found.prefix) == (package, prefix)
    with pytest.raises(BuildError, match=r"version\.py is missing"):
        found.build_extension(terminal.folder)
    assert PyTorch.with_library(loader.torch.library).prefix == wheel


def test_it_is_silent_unless_it_is_asked_to_report_or_to_check(terminal, python, hook):
    def said(**environ):
        result = terminal.run(python, "-Werror", "-c", PRODUCT, PYTHONPATH=hook, **environ)
        assert result.stdout == SUMS
        return result.stderr

    assert said() == ""
    assert "served 1 of PyTorch's products, 0 of them from copies, and left it 1" in said(
        HOSTFIT_GEMM_REPORT=1
    )
    assert (
        said(HOSTFIT_GEMM_CHECK=1) == "hostfit: checked 1 of PyTorch's products, and 0 differed\n"
    )


def test_the_check_finds_wrong_kernels_and_gives_pytorchs_answer(terminal, python, hook):
    names = "pack", "packed_bytes", "linear", "gemm_mixed"
    terminal.compile("idle.so", "".join(f"int hostfit_{n}() {{ return 0; }}" for n in names))
    shutil.copy(terminal.folder / "idle.so", hook / "libhostfit_gemm.so")
    result = terminal.run(python, "-c", PRODUCT, PYTHONPATH=hook, HOSTFIT_GEMM_CHECK=1)
    assert result.stdout == SUMS
    assert re.search("product 48x3x32 differs .*\n.* and 1 differed", result.stderr)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"version": "2.1.0"}, "made for PyTorch 2.1.0"), ({"bytes": 1}, "another build")],
)
def test_it_steps_aside_in_another_pytorch(terminal, python, hook, change, said):
    rules = json.loads((hook / "rules.json").read_text())
    (hook / "rules.json").write_text(json.dumps(rules | {"torch": rules["torch"] | change}))
    result = terminal.run(python, "-c", PRODUCT, PYTHONPATH=hook, HOSTFIT_GEMM_REPORT=1)
    assert result.stdout == SUMS
    assert re.fullmatch(f"hostfit: PyTorch .* is left as it is: .*{said}.*\n", result.stderr)


def test_the_users_sitecustomize_runs_and_torch_is_not_imported_unasked(terminal, python, hook):
    (own := terminal.folder / "own").mkdir()
    (own / "sitecustomize.py").write_text("print('mine')")
    code = """import importlib.util, sys
print(type(importlib.util.find_spec("torch").loader).__name__, {"torch", "ctypes"} & {*sys.modules})
"""
    result = terminal.run(python, "-c", code, PYTHONPATH=f"{hook}:{own}")
    assert result.stdout == "mine\nSourceFileLoader set()\n"


def test_a_trace_has_16_bit_products_once_beside_the_others(terminal, python):
    code = PRODUCT + "torch.ones(70, 80) @ torch.ones(80, 90)"
    shapes = terminal.json("tune.trace", "--", python, "-c", code)["shapes"]
    found = sorted(
        (each["type"], each["m"], each["n"], each["k"], each["calls"]) for each in shapes
    )
    assert found == [("bf16", 48, 2, 32, 1), ("bf16", 48, 3, 32, 1), ("f32", 90, 70, 80, 1)]


def test_a_trace_runs_no_module_that_lies_in_the_users_folder(terminal, python):
    (terminal.folder / "hostfit.py").write_text("open('ran', 'w')")
    hostfit = Path(sys.executable).with_name("hostfit")  # invoke itself imports from that folder
    assert "bf16" in terminal.run(hostfit, "tune.trace", "--", python, "-c", PRODUCT).stdout
    assert not (terminal.folder / "ran").exists()


@pytest.fixture
def stored(loader, terminal):
    """The rules are those that 0.2.0 wrote for exact copies, but for the PyTorch that is here."""
    folder = terminal.folder / "stored"
    folder.mkdir()
    shutil.copy(loader.kernels, folder)
    rules = json.loads(RELEASED_RULES.read_text()) | {"torch": loader.torch.identity}
    (folder / "rules.json").write_text(json.dumps(rules))
    return folder


def test_renewal_reads_in_place_what_an_exact_fit_once_copied(
    terminal, python, loader, built_once, stored
):
    before = {each: each.read_bytes() for each in stored.iterdir()}
    folder = renew(stored, terminal.folder / "new", loader.torch, None, built_once)
    assert before == {each: each.read_bytes() for each in stored.iterdir()}
    rules = json.loads((folder / "rules.json").read_text())
    assert (rules["format"], rules["layers"]) == (2, [])
    code = """import torch
torch.set_num_threads(1)
print([int((torch.ones(n, 2048) @ torch.ones(2048, 2048).T).mean()) for n in (1, 16, 17)])
"""
    result = terminal.run(python, "-c", code, PYTHONPATH=folder, HOSTFIT_GEMM_REPORT=1)
    assert result.stdout == "[2048, 2048, 2048]\n"
    assert "served 2 of PyTorch's products, 0 of them from copies, and left it 1" in result.stderr


@pytest.mark.parametrize(("weights", "error"), [("16", 0), ("exact", 0.01)])
def test_renewal_keeps_the_copies_that_were_asked_for(
    terminal, loader, built_once, stored, weights, error
):
    rules = json.loads((stored / "rules.json").read_text())
    rules["layers"][0][2] = error
    (stored / "rules.json").write_text(json.dumps(rules))
    (stored / loader.kernels.name).unlink()
    folder = renew(
        stored, terminal.folder / "new", loader.torch, loader.kernels, built_once, weights
    )
    renewed = json.loads((folder / "rules.json").read_text())
    assert all(renewed[key] == rules[key] for key in ("layers", "kernels"))
    stretches = [
        [s.size.m, s.size.k, s.most_threads, s.copy.traits.code, s.size.n, (s.last or s.size).n]
        for s in served_in(renewed["table"][0])
    ]
    assert sorted(stretches) == sorted([*each[:2], *each[6:]] for each in rules["stretches"])


@pytest.mark.parametrize(
    ("change", "said"),
    [({"torch": {}}, "another build"), ({"format": 9}, "Upgrade"), ({"layers": [1]}, "rules.json")],
)
def test_renewal_refuses_other_rules(terminal, loader, built_once, stored, change, said):
    rules = json.loads((stored / "rules.json").read_text())
    (stored / "rules.json").write_text(json.dumps(rules | change))
    with pytest.raises(BuildError, match=said):
        renew(stored, terminal.folder / "new", loader.torch, None, built_once)


MADE_UP = """from ....gemm import Number
from .. import Family
FAMILY = Family(__name__, (Number.F32, Number.BF16), compiler_flags=("-DCALLS=0",), rank=2)
"""
# It is the usual tile, which first says that it runs.
MADE_UP_TILE = """{% set first = "    const idx depth" %}
int puts(const char *);
char *getenv(const char *);
{% set say = 'static int n = CALLS; if (!n++ && getenv("SAY")) puts("made up");' %}
{% filter replace(first, say ~ first) %}
{% include "real/FORM.c.j2" %}
{% endfilter %}
"""
CALLER = """void cblas_sgemm(int, int, int, int, int, int, float, float *, int, float *, int, float,
                 float *, int);
float a[48 * 32] = {2}, b[32 * 3] = {3}, c[48 * 3];
int main(void) {
    cblas_sgemm(102, 112, 111, 48, 3, 32, 1, a, 32, b, 32, 0, c, 48);
    return c[0] != 6;
}"""


def test_a_new_family_is_tuned_and_served_through_both_doors(terminal, python, loader, checkout):
    source = shutil.copytree(checkout / "packages/tuner/src", terminal.folder / "src")
    (folder := source / "hostfit/tuner/host/families/made_up").mkdir()
    (folder / "__init__.py").write_text(MADE_UP)
    for form in "outer", "paired", "dot", "sweep":
        (folder / f"{form}.c.j2").write_text(MADE_UP_TILE.replace("FORM", form))
    (terminal.folder / "sizes.csv").write_text("m,n,k,ta,type\n48,3,32,T,f32\n48,3,32,T,bf16\n")
    terminal.compile(
        "slow.so", "int usleep(); void sgemm_() { usleep(20000); } void cblas_sgemm() {}"
    )
    words = "--shapes=sizes.csv", "--budget=2", "--threads=1", "--blas=slow.so"
    report = terminal.json("tune.library", "host", *words, PYTHONPATH=source)
    assert (report["trials_run"] > 0, len(report["sizes"])) == (True, 2)

    terminal.compile("app", CALLER, "./slow.so")
    preload = os.path.relpath(report["preload"], terminal.folder)  # whose own name has a space
    assert terminal.run("./app", LD_PRELOAD=preload, SAY=1).stdout.startswith("made up")
    hook = replace(loader, kernels=Path(report["library"])).write(terminal.folder, [SERVED])
    said = terminal.run(python, "-c", PRODUCT, PYTHONPATH=hook, SAY=1).stdout
    assert set(said.splitlines()) == {"made up", SUMS.strip()}


def fit(terminal, python, stored, used, *options):
    words = r"--metric=cost (\S+)", "--budget=2", *options
    command = python, PROGRAMS / "model.py", stored, used
    hostfit = terminal.with_one_lever("PyTorchKernels")
    return json.loads(terminal.run(*hostfit, "fit", "--json", *words, "--", *command).stdout)


def test_a_fit_rounds_the_layers_that_bear_it_and_its_export_stands_alone(terminal, python):
    options = "--weights=8", "--activations=8", "--tolerance=0.05", r"--answer=norm (\S+)"
    result = fit(terminal, python, "float32", "float32", *options)
    (change,), layers = result["changes"], result["torch"]["layers"]
    assert sorted(each["weight_bits"] > 8 for each in layers) == [False] * 11 + [True]
    assert all(0 < each["error"] < 0.05 for each in layers)
    assert re.search("11 layers rounded to 8 bits.*; 13 MiB more memory$", change["summary"])
    assert re.search("Weights are rounded.*saw only one", Path(result["report"]).read_text(), re.S)
    assert "rounded to 8 bits" in terminal.invoke("profile.show", "default").stdout

    terminal.invoke("profile.export", "default", "out")
    for each in "data", "cache":
        shutil.rmtree(terminal.folder / each)
    command = "out/run", python, PROGRAMS / "model.py", "float32", "float32"
    said = terminal.run(*command, HOSTFIT_GEMM_REPORT=1, HOSTFIT_GEMM_CHECK=1).stderr
    assert "480 of them from copies" in said
    assert "480 of PyTorch's products, and 0 differed" in said

    edited = terminal.run(*command, "edited", HOSTFIT_GEMM_REPORT=1).stderr
    assert "440 of them from copies" in edited

    (terminal.folder / "out").rename(terminal.folder / "a:b")
    said = terminal.run("a:b/run", "true").stderr
    assert "torch is not applied: PYTHONPATH cannot hold a folder with a colon" in said


def test_where_rounding_changes_a_word_the_fit_shows_it_and_keeps_exact_copies(terminal, python):
    result = fit(terminal, python, "float16", "float32", "--weights=8", r"--answer=word (\S+)")
    assert re.search(r"8 bits, the command changed its answer: '\w+' became", result["advice"][0])
    assert "--tolerance" in result["advice"][1]
    assert [(e["form"], e["error"]) for e in result["torch"]["layers"]] == [("f16 copy", None)] * 12
    assert "No weight is rounded" in Path(result["report"]).read_text()


def test_an_exact_fit_makes_no_copy_and_says_that_one_would_lose_nothing(terminal, python):
    result = fit(terminal, python, "bfloat16", "float32")
    assert "torch" not in result
    assert "--weights 16 gains at no cost in accuracy" in result["advice"][0]
