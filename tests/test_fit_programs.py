"""`fit` on programs that print answers, fail by chance, keep state, serve, or never end."""

import json
import os
import re
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from hostfit.fit.bench import CHANGED_ANSWER

pytestmark = pytest.mark.long

ROOT = Path(__file__).parent.parent
# Its score is made up from its environment, so that no test depends on a real time.
APP = """echo "${MODE-default}" >> runs
[ "$(wc -l < runs)" != "${HOSTFIT_TEST_PAUSE-}" ] || { touch paused; sleep 600; }
. ./settings
case ${MODE-} in
fast) echo score "$fast"; echo "job $$ sum $sum" ;;
faster) echo score 1; echo "job $$ sum nan" ;;
*) echo score 4; echo "job $$ sum 2.50000" ;;
esac
"""
FIT = ("fit", "--json", r"--metric=score (\S+)", "--try", "MODE=fast,faster", "--", "sh", "app")


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    return tmp_path_factory.mktemp("probes")


@pytest.fixture
def terminal(terminal, probes):
    """The tests share one build of the probes."""
    (terminal.folder / "cache/hostfit").mkdir(parents=True)
    (terminal.folder / "cache/hostfit/tracer").symlink_to(probes)
    (terminal.folder / "app").write_text(APP)
    (terminal.folder / "settings").write_text("fast=2 sum=2.50001")
    return terminal


def runs(terminal):
    return len((terminal.folder / "runs").read_text().split())


def kept(fit):
    return [each["name"] for each in fit["changes"]]


def kill_during_run(terminal, number):
    with terminal.start("hostfit", *FIT, HOSTFIT_TEST_PAUSE=number) as process:
        while not (terminal.folder / "paused").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)


def test_a_changed_answer_is_dropped_and_a_profile_is_checked_again(terminal):
    result = terminal.invoke(*FIT)
    fit = json.loads(result.stdout)
    assert (kept(fit), fit["interval"], fit["runs"]) == (["MODE=fast"], [2, 2], runs(terminal))
    assert re.search(
        r"Dropped MODE=faster: .* sum 2.50000' became 'job \d+ sum nan'", result.stderr
    )
    assert (fit["compared"]["numbers"], fit["date"]) == (1, time.strftime("%Y-%m-%d"))
    report = Path(fit["report"]).read_text()
    assert all(each in report for each in ("95% interval", "judged by score", "sum 2.50000"))

    (terminal.folder / "elsewhere").mkdir()
    check = ("sh", "-c", "cd elsewhere; hostfit profile.check default")
    assert "still gains: 2.00 times" in terminal.run(*check).stdout
    # If the shuffle starts with the profile, one more default run must show what varies.
    assert runs(terminal) - fit["runs"] in (11, 12)
    for settings, said in {
        "fast=4 sum=2.5": "no longer gains",
        "fast=2 sum=2.6": "changed its answer",
        "fast=2; [ -z $MODE ] || exit 7": "exited with status 7",
    }.items():
        (terminal.folder / "settings").write_text(settings)
        assert said in terminal.run(*check, status=1).stdout


def test_a_killed_fit_goes_on_and_a_finished_one_starts_afresh(terminal):
    kill_during_run(terminal, 12)
    result = terminal.invoke(*FIT)
    fit = json.loads(result.stdout)
    assert "Going on from the 11 stored runs" in result.stderr
    assert (kept(fit), runs(terminal)) == (["MODE=fast"], fit["runs"] + 1)
    assert "stored runs" not in terminal.invoke(*FIT).stderr


def test_stored_runs_are_not_used_if_the_answer_has_changed_by_an_unseen_input(terminal):
    (terminal.folder / "in").mkdir()
    (terminal.folder / "app").write_text(f"{APP}\necho in/*")
    kill_during_run(terminal, 6)
    (terminal.folder / "in/new").touch()
    result = terminal.invoke(*FIT)
    assert "starts afresh, as the default's answer has changed: 'in/*' became" in result.stderr
    assert runs(terminal) == 7 + json.loads(result.stdout)["runs"]


@pytest.mark.parametrize("change", ["app", "settings", "the environment"])
def test_stored_runs_are_not_used_after_a_change(terminal, change):
    kill_during_run(terminal, 6)
    if (path := terminal.folder / change).exists():
        path.write_text(path.read_text() + "\n")
    result = terminal.invoke(*FIT, **({} if path.exists() else {"NEW": 1}))
    assert f"{change} has changed" in result.stderr
    assert runs(terminal) == 6 + json.loads(result.stdout)["runs"]


def test_a_time_limit_keeps_the_default_if_nothing_is_proved_and_the_next_fit_goes_on(terminal):
    limited = terminal.json(FIT[0], "--time-limit=6", *FIT[2:], HOSTFIT_TEST_PAUSE=5)
    assert (limited["is_cut_short"], limited["changes"], limited["speedup"]) == (True, [], 1)
    assert "within the time limit" in terminal.invoke("profile.show", "default").stdout
    assert kept(terminal.json(FIT[0], *FIT[2:])) == ["MODE=fast"]
    pause = runs(terminal) + 3
    again = terminal.invoke(FIT[0], "--time-limit=4", *FIT[2:], HOSTFIT_TEST_PAUSE=pause, status=1)
    assert "the profile default stays as it is" in again.stderr
    assert kept(terminal.json("profile.show", "default")) == ["MODE=fast"]


def test_a_plan_never_runs_the_command_or_writes_a_file(terminal):
    before = sorted(terminal.folder.rglob("*"))
    plan = terminal.run("hostfit", FIT[0], "--plan", "--prepare=touch x", *FIT[1:]).stdout
    assert {"MODE=fast", "glibc", "gemm"} <= {n["name"] for n in json.loads(plan)["candidates"]}
    assert "may try" in terminal.run("hostfit", "--dry", "fit", "--", "sh", "app").stdout
    assert sorted(terminal.folder.rglob("*")) == before


def test_a_program_that_only_waits_takes_two_runs_and_has_nothing_to_compare(terminal):
    said = terminal.invoke("fit", "--", "sh", "-c", "echo >> runs run; sleep 0.5").stdout
    assert "There was nothing to compare" in said
    assert "No change could matter" in said
    assert runs(terminal) == 2


def test_ignored_input_is_named_and_given_input_reaches_each_run(terminal):
    fit = (
        "hostfit fit --metric='score (.)' {} -- sh -c 'read n; echo score ${{n:-1}}; echo $n >>in'"
    )
    assert "input is ignored" in terminal.run("sh", "-c", f"echo 7 | {fit.format('')}").stderr
    (terminal.folder / "in").unlink()
    said = terminal.run("sh", "-c", f"echo 7 | {fit.format('--input -')}").stderr
    assert "ignored" not in said
    assert set((terminal.folder / "in").read_text().splitlines()) == {"7"}


def test_a_check_decides_on_a_file_and_the_line_to_paste_works(terminal):
    line = 'echo "${MODE-}" > out\ncase ${MODE-} in a) echo 1;; b) echo 2;; *) echo 4;; esac'
    words = (
        "fit",
        "--try=MODE=a,b",
        "--check=! grep a out",
        r"--metric=\d",
        "--",
        "sh",
        "-c",
        line,
    )
    result = terminal.invoke(*words)
    assert "Dropped MODE=a: the command failed its --check" in result.stderr
    assert terminal.run("sh", "-c", result.stdout.partition("To use it:")[2]).stdout == "2\n"


def test_a_hook_is_kept_and_exported(terminal):
    line = "case ${PYTHONPATH-} in *python-collector*) echo 1;; *) echo 2;; esac"
    assert kept(terminal.json("fit", r"--metric=\d", "--", "sh", "-c", line)) == ["python-imports"]
    shutil.rmtree(terminal.folder / "cache")
    terminal.invoke("profile.export", "default", "out")
    code = "import sys; print(type(sys.meta_path[0]).__name__, *map(type, sys.meta_path))"
    for launcher in (["out/run"], ["hostfit", "env.run", "--profile=default", "--"]):
        assert "_Postponer" in terminal.run(*launcher, "python", "-c", code).stdout
    terminal.invoke("profile.remove", "default")
    assert os.listdir(terminal.folder / "data/hostfit/profiles") == []


SMALL_MODEL = """
import pathlib, string, transformers as t
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase, "never", "view"]
sizes = {"n_layers": 1, "dim": 256, "hidden_dim": 1024, "n_heads": 4, "initializer_range": 0.1}
model = t.DistilBertForSequenceClassification(t.DistilBertConfig(vocab_size=40, **sizes))
model.save_pretrained("model")
pathlib.Path("model/vocab.txt").write_text("\\n".join(words))
"""


@pytest.mark.device
def test_the_walk_throughs_service_is_fitted_under_load_and_shipped(terminal, lacking):
    """A small model stands in for the pretrained one, and the fit is cut short."""
    python = os.environ.get("HOSTFIT_TEST_PYTHON") or lacking("HOSTFIT_TEST_PYTHON")
    terminal.environ |= {"MODEL": "model", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    terminal.run(python, "-c", SMALL_MODEL)
    shutil.copytree(ROOT / "examples", terminal.folder / "examples")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    page = (ROOT / "docs/guide-pytorch.md").read_text()
    page = page.replace("8471", str(port)).replace("python examples/sen", f"{python} examples/sen")
    _, fitting, shipping = re.findall(r"```sh\n(.*?)```", page, re.S)
    fitting = fitting.replace("hostfit fit", "hostfit fit --json --budget 3 --time-limit 60")
    fit = json.loads(terminal.run("sh", "-c", fitting).stdout)
    assert (fit["compared"]["numbers"], fit["gemm"]["share"] > 0) == (60, True)
    assert not [each for each in fit["candidates"] if CHANGED_ANSWER in (each["fault"] or "")]
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.1", port))
    said = terminal.run("sh", "-ec", shipping).stdout
    assert re.search(r"\nscores( -?\d+\.\d+){5}\n", said)


@pytest.mark.device
def test_the_manuals_training_loop_is_fitted_by_its_first_seconds(terminal, lacking):
    python = os.environ.get("HOSTFIT_TEST_PYTHON") or lacking("HOSTFIT_TEST_PYTHON")
    terminal.run(python, "-c", "import torch; torch.optim.SGD([torch.ones(1)])")  # compiles them
    shutil.copytree(ROOT / "examples", terminal.folder / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/fit.md").read_text(), re.S)
    (line,) = (each.replace("python ", f"{python} ") for each in blocks if "train.py" in each)
    line = line.replace("hostfit fit", "hostfit fit --json --budget 3 --time-limit 60")
    # Beside another test, threads that spin would make it many times slower.
    fit = json.loads(terminal.run("sh", "-c", line, OMP_NUM_THREADS=1).stdout)
    assert not [each for each in fit["candidates"] if CHANGED_ANSWER in (each["fault"] or "")]
    assert "loss" in fit["compared"]["examples"][0]
    assert fit["gemm"]["share"] > 0
    assert fit["runs"] > 2
