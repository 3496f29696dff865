"""The tests here run whole workflows in new processes, typed as a user types them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
ONE_LEVER = """from hostfit.fit.levers import offers
from hostfit.tasks.program import main
levers = [each for each in offers.find_levers() if each.__name__ == {!r}]
offers.find_levers = lambda: levers
main()
"""


class Terminal:
    """Runs commands in an empty folder, with none of the user's own hostfit configuration."""

    def __init__(self, folder):
        self.folder = folder
        ours = re.compile("HOSTFIT_|FLAGS_|OMP_|MALLOC_|GLIBC_|LD_PRELOAD|.*_NUM_THREADS")
        self.environ = {name: text for name, text in os.environ.items() if not ours.match(name)}
        self.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.environ["XDG_CONFIG_HOME"] = str(folder / "xdg")
        self.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        self.environ["XDG_DATA_HOME"] = str(folder / "data")
        self.environ["HOSTFIT_ALLOW_BUSY"] = "1"  # tests run side by side
        (folder / "tasks.py").write_text((ROOT / "tasks.py").read_text())

    def start(self, *words, **environ):
        return subprocess.Popen(
            [str(word) for word in words],
            cwd=self.folder,
            env=self.environ | {name: str(value) for name, value in environ.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *words, status=0, **environ):
        with self.start(*words, **environ) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == status, stdout[-2000:] + stderr[-4000:]
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def compile(self, name, source, *flags):
        """Build a C program, or a library if its name has `.so` in it."""
        (self.folder / f"{name}.c").write_text(source)
        kind = ("-shared", "-fPIC") if ".so" in name else ()
        first = ("-O2", "-std=gnu11", "-D_GNU_SOURCE", "-pthread", "-Wl,--no-as-needed", *kind)
        self.run("cc", *first, f"{name}.c", *flags, "-ldl", "-o", name)

    def invoke(self, *words, **more):
        return self.run(BIN / "invoke", *words, **more)

    def with_one_lever(self, name):
        """Return the words that start hostfit so that a fit tries nothing else, and is short."""
        (script := self.folder / "one_lever.py").write_text(ONE_LEVER.format(name))
        return sys.executable, str(script)

    def json(self, task, *words, **more):
        return json.loads(self.invoke(task, "--json", *words, **more).stdout)

    def refusal(self, *words, status=2, **more):
        """Return the message of a call that must fail, and make an `eval` of its output fail."""
        result = self.invoke(*words, status=status, **more)
        assert result.stdout == "false\n" * (words[0] in ("env.init", "env.undo", "env.hook"))
        return result.stderr


@pytest.fixture(scope="session")
def new_terminal(tmp_path_factory):
    return lambda: Terminal(tmp_path_factory.mktemp("a user's földer"))


@pytest.fixture
def terminal(new_terminal):
    return new_terminal()


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    return tmp_path_factory.mktemp("probes")


@pytest.fixture
def shared_probes(terminal, built_once):
    """Saves a test the seconds that a first fit takes to compile them, and the extension."""
    (terminal.folder / "cache/hostfit").mkdir(parents=True)
    (terminal.folder / "cache/hostfit/tracer").symlink_to(built_once)


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def writable_copy():
    """Copies a folder of the reference data, which may be read-only."""

    def copy(source, to):
        shutil.copytree(source, to)
        for path in (to, *to.rglob("*")):
            path.chmod(path.stat().st_mode | 0o200)
        return to

    return copy


@pytest.fixture(scope="session")
def commit(program):
    """Commits all that a folder holds, making it a repository first, and returns the commit."""

    def run(folder, tag=None):
        identity = ["-c", "user.name=hostfit tests", "-c", "user.email=tests@hostfit.invalid"]
        git = [program("git"), "-C", folder, *identity]
        environ = {"PATH": os.environ["PATH"]}
        steps = ["init -q -b develop", "add -A", "commit -qm files", *[f"tag {tag}"] * bool(tag)]
        for step in steps:
            subprocess.run([*git, *step.split()], env=environ, check=True, capture_output=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], env=environ, text=True).strip()

    return run


@pytest.fixture(scope="session")
def installed():
    """Returns a real toolkit that has a component, or skips the test with how to get it."""

    def find(name, component):
        from hostfit.hwinfo import probe
        from hostfit.tasks import configs

        (spec,) = (each for each in configs.toolkits() if each.name == name)
        found = (each for each in probe().toolkits(spec) if component in each.components)
        return next(found, None) or pytest.skip(f"{spec.title} has no {component}. {spec.install}")

    return find


@pytest.fixture(scope="session")
def devices():
    """Returns a vendor's accelerators that this process may use, or skips the test."""

    def find(vendor):
        from hostfit.hwinfo import probe

        found = [each for each in probe().accelerators if each.vendor == vendor and each.visible]
        return found or pytest.skip(f"this process can use no accelerator from {vendor}")

    return find


@pytest.fixture(scope="session")
def host_logic():
    """Writes logic for this machine. Each size gets the search's first guess."""

    def write(path, sizes, threads):
        from hostfit.hwinfo import probe
        from hostfit.tuner.engine.backend import spell
        from hostfit.tuner.engine.logic import Logic, Row
        from hostfit.tuner.host.space import KernelSpace
        from hostfit.tuner.host.toolchain import find_toolchain

        machine = probe()
        toolchain = find_toolchain(machine, threads)
        rows = (
            Row.of(size, threads, 1, spell(KernelSpace(size, toolchain.core, threads).starts()[0]))
            for size in sizes
        )
        Logic(1, "host", machine.fingerprint, toolchain.identity, (*rows,)).write(path)

    return write


@pytest.fixture(scope="session")
def two_threads(new_terminal, host_logic, tmp_path_factory):
    """The `preload` and the linked `library` for 1536x16x384 TN, which they split in two."""
    from hostfit.tuner.gemm import Size, Trans

    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    terminal, work = new_terminal(), tmp_path_factory.mktemp("two-threads")
    host_logic(terminal.folder / "logic.yaml", [Size(1536, 16, 384, Trans.T, Trans.N)], 2)
    # A rival that always loses, so that no test depends on a real time.
    terminal.compile("slow.so", "int usleep(unsigned); void sgemm_() { usleep(50000); }")
    words = ("--logic=logic.yaml", "--threads=2", "--blas=slow.so", "--work", work)
    report = terminal.json("tune.library", "host", *words)
    assert report["served"] == ["1536x16x384 TN"]
    assert "2 threads" in report["sizes"][0]["kernel"]
    return report
