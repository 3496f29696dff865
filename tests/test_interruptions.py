"""A signal at any stage leaves no process, no temporary file and no half-written result."""

import os
import shutil
import signal
import time
import uuid
from pathlib import Path

import pytest

TUNE = ("hostfit", "tune.library", "host", "--shapes=sizes.csv", "--budget=1", "--threads=1")


class Trial:
    """Starts commands whose descendants can be told by a variable, however they detach."""

    def __init__(self, terminal, scratch):
        self.terminal, self.scratch, self.mark = terminal, scratch, uuid.uuid4().hex

    def processes(self):
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if self.mark.encode() in (folder / "environ").read_bytes():
                    found.append((folder / "cmdline").read_bytes())
            except OSError:
                continue
        return found

    def is_running(self, word):
        return lambda: any(word in each for each in self.processes())

    def interrupt(self, words, is_time, number=signal.SIGINT):
        with self.terminal.start(*words, MARK=self.mark, TMPDIR=self.scratch) as process:
            while process.poll() is None and not is_time():
                time.sleep(0.002)
            time.sleep(0.05)  # for its parent to learn that it has started
            process.send_signal(number)
            said = process.communicate()[1]
        assert (process.returncode, "Traceback" in said) == (128 + number, False), said
        deadline = time.monotonic() + 20  # for the kernel to end what was killed
        while self.processes() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert (self.processes(), os.listdir(self.scratch)) == ([], [])


@pytest.fixture
def trial(terminal, tmp_path, checkout):
    shutil.copytree(checkout / "examples/saxpy", terminal.folder / "saxpy")
    return Trial(terminal, tmp_path)


@pytest.mark.long
@pytest.mark.device
def test_each_stage_of_the_pipeline_is_interrupted_and_the_next_run_goes_on(trial):
    work = trial.terminal.folder / "work/host"
    (trial.terminal.folder / "sizes.csv").write_text("m,n,k\n24,8,16\n")
    for stage, busy in {
        "search": b"engine.worker",
        "build": b"tiles_1.c",
        "verify": b"engine.worker",
        "benchmark": b"engine.worker",
        "preload": b"interpose.c",
    }.items():
        log, is_busy = work / f"logs/{stage}.log", trial.is_running(busy)
        trial.interrupt(TUNE, lambda log=log, is_busy=is_busy: log.exists() and is_busy())
        assert os.listdir(work / ".hostfit/scratch") == []
        assert not [*work.glob("library/preload/*"), *work.glob("library/**/.*")]
    assert "preload    done" in trial.terminal.run(*TUNE).stderr


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("task", ["tune.trace", "fit"])
def test_a_users_program_is_ended_with_its_children(trial, task, number):
    words = ("hostfit", task, "--", "sh", "-c", "sleep 600; true")
    trial.interrupt(words, trial.is_running(b"sleep\x00600"), number)


@pytest.mark.parametrize(
    ("backend", "busy"),
    [
        ("cpu", b"--trace-expand"),
        ("cpu", b"sleep\x00600"),
        pytest.param("cuda", b"cicc", marks=[pytest.mark.cuda, pytest.mark.toolchain]),
        pytest.param("rocm", b"amdgcn", marks=[pytest.mark.rocm, pytest.mark.toolchain]),
    ],
)
def test_a_build_is_ended_with_its_compilers_and_their_files(trial, installed, backend, busy):
    if compiler := {"cuda": "nvcc", "rocm": "hipcc"}.get(backend):
        installed(backend, compiler)
    with (trial.terminal.folder / "saxpy/CMakeLists.txt").open("a") as file:
        file.write("add_custom_target(endless ALL COMMAND sleep 600)\n")
    words = ("hostfit", "build.run", "--source=saxpy", "--backend", backend)
    trial.interrupt(words, trial.is_running(busy))
