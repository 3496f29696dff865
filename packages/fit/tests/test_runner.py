"""Single runs of real processes."""

import os
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hostfit.fit import FitOptions
from hostfit.fit.measuring import experiment
from hostfit.fit.running import contention
from hostfit.fit.running.excerpts import Excerpt
from hostfit.fit.running.runner import Limits, Runner
from hostfit.fit.running.runs import OutOfTime, Run
from hostfit.fit.running.standard_input import repeatable
from hostfit.hwinfo import probe
from hostfit.processes import TooBusy
from hostfit.tuner import Observer, TunerError

ESCAPING = (
    "for how in setsid 'timeout 99' nohup; do"
    "  ($how sh -c 'trap \"\" TERM HUP; echo $$ >> pids; exec sleep 99' &); done;"
    'until [ "$(cat pids | wc -l)" -ge 3 ]; do sleep 0.01; done'
)


@pytest.fixture
def notices():
    return []


@pytest.fixture
def run(tmp_path, monkeypatch, notices):
    monkeypatch.chdir(tmp_path)

    def make(line, limits=None, **options):
        runner = Runner(FitOptions(["sh", "-c", line], **options), os.environ, notices.append)
        return runner.run({**os.environ, "PROFILE": "on"}, limits or Limits())

    return make


def living():
    return [each for each in Path("pids").read_text().split() if os.path.exists(f"/proc/{each}")]


@pytest.mark.parametrize("option", [None, "prepare", "load", "check"])
def test_no_process_outlives_its_run(run, option):
    assert not (run("true", **{option: ESCAPING}) if option else run(ESCAPING)).fault
    assert living() == []


def test_the_metric_is_the_last_that_was_printed_on_either_stream(run):
    assert run("echo t 2; echo done > /dev/stderr", metric=r"t (\S+)").value == 2
    assert run("echo t 2; sleep 0.3; echo t 3 > /dev/stderr", metric=r"t (\S+)").value == 3
    long = run("echo first; yes | head -c 9000000; echo t 4", metric=r"t (\S+)")
    assert (long.value, long.printed[0].head[:6]) == (4, "first\n")


def test_each_run_is_prepared_gets_its_input_and_is_checked_outside_the_profile(run):
    Path("in").write_text("word\n")
    options = {
        "prepare": 'test -z "$PROFILE" && rm -f out',
        "input": Path("in"),
        "check": 'test -z "$PROFILE" && grep -q on && test "$(cat out)" = word',
        "accept_status": [3],
    }
    for _ in range(2):
        assert not run("cat >> out; echo $PROFILE; exit 3", **options).fault
    assert run("exit 4", **options).fault == "exited with status 4"
    assert run("echo on", **options).fault == "failed its --check, which exited with status 1"
    with pytest.raises(TunerError, match="--prepare exited with status 5:\nno disk"):
        run("true", prepare="echo no disk; exit 5")


def test_a_pipe_is_read_once_and_given_to_each_run(run):
    reader, writer = os.pipe()
    os.write(writer, b"word")
    os.close(writer)
    with repeatable(FitOptions(["cat"], input=Path(f"/dev/fd/{reader}"))) as options:
        assert [run("cat", input=options.input).printed[0].head for _ in "12"] == ["word"] * 2
    os.close(reader)


@pytest.fixture
def late(clock, monkeypatch):
    """A day passes as soon as the command has printed anything."""
    add = Excerpt.add

    def add_and_skip(excerpt, piece):
        add(excerpt, piece)
        clock.skipped = 86400

    monkeypatch.setattr(Excerpt, "add", add_and_skip)


def test_a_long_job_is_asked_to_end_and_its_buffered_lines_count(run, late):
    line = (
        "trap 'echo rate 99; touch saved; exit 1' TERM; "
        "{ echo rate 12; printf 'rate 3'; sleep 99; } | grep rate & wait"
    )
    made = run(line, duration=600, metric=r"rate (\S+)")
    assert (made.fault, made.value, os.path.exists("saved")) == (None, 12, True)


def test_a_long_job_is_asked_to_end_at_the_deadline_too(run, late):
    line = "trap 'touch saved; exit' TERM; echo; while :; do sleep 0.05; done"
    with pytest.raises(OutOfTime):
        run(line, Limits(deadline=time.monotonic() + 600), duration=1e6, metric="x")
    assert Path("saved").exists()


def test_a_check_gets_the_very_bytes_that_were_printed(run):
    Path("expected").write_bytes(b"caf\xe9\n")
    assert run("cat expected", check="cmp - expected").fault is None


def test_a_server_is_awaited_and_only_its_load_counts(run, notices):
    options = {"ready": "test -e up", "load": "echo $PROFILE rate $(cat up)", "metric": r"(\d+)"}
    made = run("echo 5; sleep 0.3; echo 7 > new; mv new up; exec sleep 99", **options)
    assert (made.value, made.printed[0].head, notices) == (7, "rate 7\n", [])
    run("sleep 99", **options)
    assert "--ready succeeds before the server has started" in notices[0]


def test_no_load_is_sent_to_a_server_that_was_there_before(run):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        connect = f'__import__("socket").create_connection(("127.0.0.1", {port}))'
        with pytest.raises(TunerError, match=f"another program listens on port {port}"):
            run("sleep 99", ready=f"'{sys.executable}' -c '{connect}'", load="touch loaded")
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("server", "ready", "load", "fault"),
    [
        ("echo port taken", "false", "true", "ended before it was ready"),
        ("sleep 0.1; kill -9 $$", None, "sleep 99", "died of signal 9"),
        ("sleep 99", None, "exit 7", "failed its --load, which exited with status 7"),
        ("sleep 99", "false", "true", "did not pass --ready in 2 s"),
    ],
)
def test_a_server_that_fails_is_named(run, server, ready, load, fault):
    assert run(server, Limits(seconds=2), ready=ready, load=load).fault == fault


def test_a_first_run_that_goes_on_gets_advice_and_ends_at_the_deadline(run, notices, monkeypatch):
    monkeypatch.setattr("hostfit.fit.running.runner._FIRST_REMINDER_SECONDS", 0.1)
    with pytest.raises(OutOfTime):
        run("sleep 99", Limits(deadline=time.monotonic() + 1))
    assert "give --load" in notices[0]


SPINNING = f"exec '{sys.executable}' -c 'import time\nwhile time.process_time() < 0.15: pass'"


def test_a_run_knows_what_other_programs_took_from_it(run, crowd):
    with crowd(3):
        assert run(SPINNING).lost_share > 0.3
        assert run("sleep 0.5; echo 7", metric="7").lost_share > 0.3


def test_an_idle_cpu_that_the_command_may_not_use_hides_no_waiting(run, crowd):
    usual = os.sched_getaffinity(0)
    with crowd(3):
        os.sched_setaffinity(0, usual)
        assert run(SPINNING.replace("exec", f"exec taskset -c {min(usual)}")).lost_share > 0.3


@pytest.mark.parametrize("is_idle", [False, True], ids=["for each other", "under a quota"])
def test_waiting_that_no_other_program_causes_is_no_loss(run, crowd, monkeypatch, is_idle):
    """The waiting is real. What the rest of the machine does is made up, as tests share it."""
    read = contention._read

    def made_up(pids):
        real = read(pids)
        others = 8 * real.wall if is_idle else 0
        cpu = contention._Cpu(others, real.own + others, 0)
        return real._replace(cpus=dict.fromkeys(real.cpus, cpu))

    monkeypatch.setattr(contention, "_read", made_up)
    with crowd(0):
        assert run(f"for each in 1 2 3 4; do ({SPINNING}) & done; wait").lost_share == 0


def test_a_disturbed_run_is_repeated_and_a_busy_machine_ends_the_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(experiment, "_PAUSES", (0, 0))
    runs = [Run(1, value, 0, lost_share=share) for value, share in [(9, 0.5), (2, 0.1)]]
    runner = SimpleNamespace(options=FitOptions(["true"]), outside={}, folder=tmp_path)
    runner.run = lambda *_: runs.pop(0)
    made = experiment.Experiment(runner, tmp_path / ".store", probe(), Observer())
    assert made.first_run().value == 2
    runs += [Run(1, 9, 0, "did not end in 9 s", lost_share=0.6)] * 3
    with pytest.raises(TooBusy, match="60% of the time"):
        made.run("a key", "a change", {})
    assert (runs, made.runs) == ([], 5)
