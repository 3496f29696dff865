"""Fixtures for every package's tests. This file imports no hostfit package."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("hostfit", derandomize=True, deadline=None, database=None)
settings.load_profile("hostfit")

# A background job ignores Ctrl-C, and nohup a hang-up. So would every process that the tests start.
# A handler that does nothing protects the tests as well, and is not inherited.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
signal.pthread_sigmask(signal.SIG_SETMASK, ())

# What a test needs: nothing, its backend's compiler, or the hardware. Markers name the last two.
LEVELS = ("recorded", "toolchain", "device")
NO_DATA = "HOSTFIT_TEST_DATA does not name the folder of reference data"  # no level requires it


def pytest_addoption(parser):
    parser.addoption("--require", choices=LEVELS[1:], help="fail the skips up to this level")


def pytest_configure(config):
    config.pluginmanager.register(Levels(config))


class Levels:
    def __init__(self, config):
        self._required = LEVELS[1 : LEVELS.index(config.getoption("require") or "recorded") + 1]
        self._passed = Counter()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        report.level = next((n for n in LEVELS[:0:-1] if item.get_closest_marker(n)), LEVELS[0])
        if report.skipped and report.level in self._required and NO_DATA not in report.longrepr[2]:
            report.outcome = "failed"
            report.longrepr = f"The {report.level} level is required. {report.longrepr[2]}"
        return report

    def pytest_runtest_logreport(self, report):
        self._passed[getattr(report, "level", None)] += report.when == "call" and report.passed

    def pytest_unconfigure(self, config):
        if self._passed and not hasattr(config, "workerinput"):
            print(", ".join(f"{level} {self._passed[level]}" for level in LEVELS))


@pytest.fixture(scope="session")
def reference():
    """The folder of real data with results from independent tools."""
    folder = os.environ.get("HOSTFIT_TEST_DATA")
    if not folder:
        pytest.skip(NO_DATA)
    path = Path(folder, "reference").resolve()
    assert path.is_dir(), f"HOSTFIT_TEST_DATA is set, but {path} does not exist"
    return path


@pytest.fixture(scope="session")
def lacking():
    """Skips a test whose tool is not installed, or fails it if HOSTFIT_TEST_STRICT is set."""
    stop = pytest.fail if os.environ.get("HOSTFIT_TEST_STRICT") else pytest.skip
    return lambda name: stop(f"{name} is not installed")


@pytest.fixture(scope="session")
def program(lacking):
    return lambda name: shutil.which(name) or lacking(name)


@pytest.fixture(scope="session")
def crowd():
    """Keeps this thread, and what it starts, to one CPU on which so many other programs compute."""

    @contextlib.contextmanager
    def crowded(count):
        usual = os.sched_getaffinity(0)
        with contextlib.ExitStack() as stack:
            os.sched_setaffinity(0, {min(usual)})
            stack.callback(os.sched_setaffinity, 0, usual)
            for _ in range(count):
                # Each ends with its parent, and is a job of its own to the scheduler.
                words = ["sh", "-c", "while kill -0 $PPID; do :; done"]
                loop = stack.enter_context(subprocess.Popen(words, start_new_session=True))
                stack.callback(loop.kill)
            yield

    return crowded


@pytest.fixture
def write_tree(tmp_path):
    """Writes a mapping of relative path to text, and returns the folder."""

    def write(files, name="tree"):
        root = tmp_path / name
        root.mkdir(parents=True, exist_ok=True)
        for relative, text in files.items():
            path = root / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)
        return root

    return write


@pytest.fixture(scope="session")
def meaning():
    """Returns each row of a Tensile logic file as size, speed and solution, by PyYAML alone."""
    import yaml

    def rows(text, dimensions=None):
        data = yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        solutions = []
        for values in data[5]:
            ignored = ["SolutionIndex", "SolutionNameMin"]
            if values.get("StaggerU") == 0:
                ignored += ["StaggerUMapping", "StaggerUStride", "_staggerStrideShift"]
            solutions.append(
                repr(sorted(item for item in values.items() if item[0] not in ignored))
            )
        return sorted(
            (size[:dimensions], speed, solutions[at]) for size, (at, speed) in data[7] or ()
        )

    return rows
