"""Tuning on a real Dask cluster on loopback, and in shards."""

import contextlib
import json
import re
import socket
import sqlite3
import time
from pathlib import Path

import pytest

pytestmark = [pytest.mark.device, pytest.mark.long]

SHAPES = "m,n,k\n70,9,50\n40,30,20\n16,16,300\n5,200,64\n"
TUNE = ("tune.library", "host", "--shapes=sizes.csv", "--threads=1")
LOOPBACK = ("--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard")


def wait_for(condition, process):
    while not (result := condition()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return result


class Cluster:
    """Its processes have a folder of their own, so they share no files with the caller."""

    def __init__(self, terminal, stack):
        self._terminal, self._stack = terminal, stack
        self.scheduler, self.address = self._start("scheduler", "--port=0")

    def worker(self, **environ):
        return self._start("worker", self.address, "--no-nanny", "--nthreads=1", **environ)

    def _start(self, *words, **environ):
        environ["DASK_TEMPORARY_DIRECTORY"] = self._terminal.folder
        process = self._terminal.start("dask", *words, *LOOPBACK, **environ)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        lines = (re.search(r"(?:Scheduler|worker) at: +(\S+)", line) for line in process.stderr)
        return process, next(filter(None, lines))[1]


@pytest.fixture
def cluster(new_terminal, terminal):
    (terminal.folder / "sizes.csv").write_text(SHAPES)
    with contextlib.ExitStack() as stack:
        yield Cluster(new_terminal(), stack)


def log_of(terminal):
    path = terminal.folder / "work/host/logs/search.log"
    return path.read_text() if path.exists() else ""


def test_a_killed_workers_size_goes_to_another_and_the_library_is_complete(cluster, terminal):
    workers = {address: process for process, address in (cluster.worker(), cluster.worker())}
    stranger = cluster.worker(CC="cc -DOTHER")[1]
    words = (*TUNE, "--cluster", cluster.address, "--budget=20", "--json")
    with terminal.start("invoke", *words) as run:
        wait_for(lambda: log_of(terminal).count("GFLOP/s") > 5, run)
        seats = re.findall(r"(\S+): on the CPUs (.*)", log_of(terminal))
        workers[seats[0][0]].kill()
        late = cluster.worker()[1]
        printed, said = run.communicate()
    assert (run.returncode, "Traceback" in said) == (0, False), said
    assert "asks for no key" in said
    report = json.loads(printed)
    assert len({cpus for _, cpus in seats}) == len(seats)
    assert (len(report["sizes"]), report["unfinished"]) == (4, 0)
    assert report["stages"][3]["summary"].startswith("4 tuned")
    assert report["trials_run"] == len(re.findall(r"(?m)^\d+x[^:]*: (?!winner)", log_of(terminal)))
    faults = {each["address"]: each["fault"] for each in report["workers"]}
    assert "lost" in faults[seats[0][0]]
    assert re.match("compiler is .* -DOTHER there", faults[stranger])
    assert late in faults


def test_a_lost_scheduler_gives_a_short_error_and_its_trials_are_reused(cluster, terminal):
    with terminal.start("invoke", *TUNE, "--cluster", cluster.address, "--budget=600") as run:
        wait_for((terminal.folder / "work/host/trials.sqlite").exists, run)
        cluster.worker()  # it joins a run that is waiting
        wait_for(lambda: log_of(terminal).count("GFLOP/s") > 3, run)
        cluster.scheduler.kill()
        said = run.communicate()[1]
    assert run.returncode == 1
    assert ("lost the Dask scheduler" in said, "Traceback" in said) == (True, False), said
    with contextlib.closing(sqlite3.connect(terminal.folder / "work/host/trials.sqlite")) as store:
        (stored,) = store.execute("SELECT count(*) FROM trials").fetchone()
    assert stored > 3
    assert terminal.json(*TUNE, "--budget=2", "--until=search")["trials_reused"] == stored


def test_a_cluster_with_no_fitting_worker_is_refused_with_each_difference(cluster, terminal):
    address = cluster.worker(CC="no-such-cc")[1]
    said = terminal.refusal(*TUNE, "--cluster", cluster.address, status=1)
    assert re.search(rf"(?s)no worker .* can be used.*{address}: .*no-such-cc", said)


def test_an_unreachable_scheduler_gives_a_short_error(terminal):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        said = terminal.refusal("tune.library", "host", "--cluster", address, status=1)
    assert f"cannot reach a Dask scheduler at {address}" in said
    assert len(said.splitlines()) == 2


def test_shards_merge_in_any_order_into_one_logic_file(terminal):
    (terminal.folder / "sizes.csv").write_text(SHAPES.removesuffix("5,200,64\n"))
    parts = [
        terminal.json(*TUNE, f"--shard={part}/3", "--budget=0.5", "--until=merge")["logic"]
        for part in (1, 2, 3)
    ]
    joined = set()
    for first, *others in (parts, parts[::-1]):
        for base, increment in zip((first, "all.yaml"), others, strict=True):
            terminal.invoke("tune.merge", base, increment, "all.yaml")
        joined.add((terminal.folder / "all.yaml").read_text())
    (text,) = joined
    assert terminal.json("tune.check", "all.yaml")["files"][0]["rows"] == 3
    report = terminal.json("tune.library", "host", "--logic=all.yaml", "--until=merge")
    assert (report["trials_run"], Path(report["logic"]).read_text()) == (0, text)
    (terminal.folder / "other.yaml").write_text(text.replace("vectors: ", "vectors: no-"))
    for words in (
        "tune.merge all.yaml other.yaml out.yaml",
        "tune.library host --logic other.yaml",
    ):
        assert "vectors is no-" in terminal.refusal(*words.split(), status=1)
