"""Every check, each in its own environment. `nox -l` lists them; words after `--` go to pytest."""

import json
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2024.4.15"
nox.options.sessions = ["lint", "types", "tests-cpu"]
nox.options.reuse_existing_virtualenvs = True

PACKAGES = sorted(path.parent.name for path in Path("packages").glob("*/pyproject.toml"))
EXTRAS = nox.project.load_toml("pyproject.toml")["project"]["optional-dependencies"]
# A file's tests stay in one process, as they share what is slow to build.
PYTEST = ("pytest", "--numprocesses=auto", "--maxprocesses=8", "--dist=loadfile")

# Each backend's toolkit, as envinit names it.
BACKENDS = {
    "cuda": "cuda",
    "rocm": "rocm",
    "oneapi": "oneapi",
    "bang": "neuware",
    "kunlun": "kunlun",
}
ON_CPU = f"not ({' or '.join(BACKENDS)} or install)"
OLDEST, NEWEST = "3.10", "3.15"


def tools(*names: str) -> list[str]:
    """Return the development requirements with these names, as pyproject.toml pins them."""
    return [requirement for requirement in EXTRAS["dev"] if requirement.startswith(names)]


def with_siblings(package: str) -> set[str]:
    """Return the folders of a package and of all the siblings that it declares."""
    project = nox.project.load_toml(f"packages/{package}/pyproject.toml")["project"]
    names = (requirement.partition("==")[0] for requirement in project["dependencies"])
    siblings = (name.removeprefix("hostfit-") for name in names if name.startswith("hostfit-"))
    return {f"./packages/{package}"}.union(*map(with_siblings, siblings))


def toolkits(session: nox.Session, name: str) -> list[dict]:
    report = session.run("hostfit", "hw.info", "--json", silent=True, stderr=None, log=False)
    return [each for each in json.loads(report or "{}").get("toolkits", ()) if each["name"] == name]


def complete_cuda(session: nox.Session) -> None:
    """Install NVIDIA's wheels for what is missing: everything, or the cuBLAS of this nvcc."""
    found = toolkits(session, "cuda")
    compiler = next((each for each in found if "nvcc" in each["components"]), None)
    if not compiler:
        session.install(*EXTRAS["cuda"])
    elif not any("cublaslt_header" in each["components"] for each in found):
        session.install(f"cuda-toolkit[cublas]=={compiler['version']}.*")


def run_tests(session: nox.Session, markers: str, toolkit: str | None = None) -> None:
    """Run them under the environment that envinit makes."""
    session.install("--editable", ".[test]")
    if toolkit == "cuda":
        complete_cuda(session)
    vendor = ("--vendor", toolkit) if toolkit and toolkits(session, toolkit) else ()
    session.run("hostfit", "env.run", *vendor, "--", *PYTEST, "-m", markers, *session.posargs)


@nox.session(name="tests-cpu")
def tests_cpu(session: nox.Session) -> None:
    """Run every package's tests for the CPU. They need only C and C++ compilers."""
    run_tests(session, f"{ON_CPU} and not long")


@nox.session(name="tests-long")
def tests_long(session: nox.Session) -> None:
    """Run the slow ones: a Dask cluster, killed runs, and kernels on other instruction sets."""
    session.install(*EXTRAS["cluster"], *tools("dask-jobqueue"))
    run_tests(session, f"{ON_CPU} and long")


# nox would name a parametrised session `tests(cuda)`, which a shell needs quoted.
def register_backend(name: str) -> None:
    def tests(session: nox.Session) -> None:
        run_tests(session, name, BACKENDS[name])

    tests.__doc__ = f"Run every package's tests for {name}, as far as this machine allows."
    nox.session(name=f"tests-{name}", tags=["backends"])(tests)


def register_package(name: str) -> None:
    def alone(session: nox.Session) -> None:
        session.install(*sorted(with_siblings(name)), *EXTRAS["test"])
        # Without the reference data, to show that the package's own fixtures are enough.
        words = (f"packages/{name}", "-m", "not long", *session.posargs)
        session.run(*PYTEST, *words, env={"HOSTFIT_TEST_DATA": ""})

    alone.__doc__ = f"Test {name} with only the dependencies that it declares."
    nox.session(name=f"package-{name}", tags=["packages"], reuse_venv=False)(alone)


for backend in BACKENDS:
    register_backend(backend)
for package in PACKAGES:
    register_package(package)


@nox.session(python=[OLDEST, NEWEST])
def pythons(session: nox.Session) -> None:
    """Run the tests for the CPU on the oldest and the newest Python."""
    run_tests(session, f"{ON_CPU} and not long")


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.install("--editable", ".", *tools("ruff", "import-linter"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with mypy."""
    session.install("--editable", ".", *tools("mypy", "types-", "distributed"))
    session.run("mypy")


@nox.session
def build(session: nox.Session) -> None:
    """Build the sdist and the wheel into dist/, then try each way of installing."""
    session.install("build", *EXTRAS["test"])
    folder = Path(session.create_tmp(), "dist").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    session.run("python", "-m", "build", "--outdir", folder, silent=True)
    shutil.copytree(folder, "dist", dirs_exist_ok=True)
    (wheel,) = folder.glob("*.whl")
    session.run(
        *PYTEST,
        "--dist=load",
        "tests/test_install.py",
        *session.posargs,
        env={"HOSTFIT_TEST_WHEEL": str(wheel)},
    )
