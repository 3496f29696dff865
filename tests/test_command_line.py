import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hostfit import buildcfg, envinit, flags, hwinfo
from hostfit.buildcfg.job import load_knowledge
from hostfit.tasks import configs, namespace
from hostfit.tuner import load_target
from hostfit.tuner.gemm import read_workload
from hostfit.tuner.tensile.configs.spaces import load_space


@pytest.mark.parametrize("program", ["invoke", "hostfit"])
@pytest.mark.parametrize(
    "words", ["--help tune.library", "tune.library --help", "tune.library host --plan -h"]
)
def test_help_works_anywhere_and_gives_defaults(terminal, program, words):
    text = " ".join(terminal.run(program, *words.split()).stdout.split())
    assert text.startswith(f"Usage: {program} tune.library TARGET")
    assert "Default: work/TARGET" in text
    assert not (terminal.folder / "work").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune.library", "TARGET is missing"),
        ("tune.library arcturs", "Did you mean arcturus"),
        ("tune.library --shape x host", "Did you mean --shapes"),
        ("tune.library host --until serch", "Did you mean search"),
        ("tune.library host --threads two", "'two' is not a whole number"),
        ("tune.library host --threads 0", "must be positive"),
        ("tune.library host --budget nan", "not a number"),
        ("tune.library host --shapes gone.csv", "gone.csv: no such file"),
        ("tune.library host --sclk 1087", "does not take --sclk"),
        ("tune.library arcturus --policy fastr", "Did you mean faster"),
        ("tune.library arcturus -b develop -t v1", "cannot be used together"),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(terminal, words, message):
    (line,) = terminal.refusal(*words.split()).splitlines()
    assert message in line


def test_hostfit_lists_its_tasks_and_suggests_one(terminal):
    listing = terminal.run("hostfit", "--list").stdout
    assert all(name in listing for name in namespace.task_names)
    assert "Did you mean tune.library" in terminal.run("hostfit", "tune.libary", status=2).stderr
    assert re.fullmatch(r"hostfit \d+\.\d+\.\d+\n", terminal.run("hostfit", "--version").stdout)


def test_listing_tasks_imports_nothing_heavy(terminal):
    code = "import sys; from hostfit.tasks import namespace; print(*sys.modules)"
    modules = set(terminal.run(sys.executable, "-c", code).stdout.split())
    assert not modules & {"numpy", "rich", "jinja2", "hostfit.tuner", "hostfit.hwinfo"}


def test_another_repository_mounts_the_tasks_beside_its_own(terminal):
    (terminal.folder / "tasks.py").write_text(
        "from invoke import task\n"
        "from hostfit.tasks import namespace\n"
        "namespace.add_task(task(lambda context: print('mine'), name='mine'))\n"
    )
    lines = terminal.invoke("tune.library", "host", "--plan", "mine").stdout.splitlines()
    assert (lines[0].split()[:2], lines[-1]) == (["search", "run"], "mine")


def test_a_users_own_target_joins_the_shipped_ones(terminal, checkout):
    text = (checkout / "configs/targets/arcturus.yaml").read_text()
    targets = terminal.folder / "xdg/hostfit/targets"
    targets.mkdir(parents=True)
    (targets / "mine.yaml").write_text(text.replace("schedule: arcturus", "schedule: mine"))
    (merged,) = terminal.json("tune.library", "mine", "--example")["merged"]
    assert merged["file"] == "mine/mine_Cijk_Ailk_Bljk_SB.yaml"


def test_every_shipped_file_loads(checkout):
    knowledge = load_knowledge(data := configs.data())
    loaders = {
        "backends": lambda path: path.stem in [each.name for each in knowledge.backends],
        "remedies": lambda path: knowledge.remedies,
        "profiles": lambda path: data.load(buildcfg.Profile, "profiles", path),
        "catalogs": flags.load_catalog,
        "flagsets": flags.load_set,
        "presets": lambda path: data.load(envinit.Preset, "presets", path),
        "spaces": load_space,
        "targets": load_target,
        "toolkits": lambda path: data.load(hwinfo.ToolkitSpec, "toolkits", path),
        "workloads": read_workload,
    }
    paths = list(checkout.glob("configs/*/*"))
    assert {path.parent.name for path in paths} == set(loaders)
    for path in paths:
        assert loaders[path.parent.name](path)


def shown_on_a_terminal(terminal, words, **environ):
    ours, theirs = pty.openpty()
    environ = terminal.environ | {"TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"} | environ
    with subprocess.Popen(
        words.split(), cwd=terminal.folder, env=environ, stderr=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012 - how Linux ends a pty
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def test_a_terminal_gets_a_progress_bar_and_colour_unless_it_asks_for_none(terminal):
    words, colour = "hostfit tune.library hip --example --redo", r"\x1b\[(\d+;)*[349]\d[;m]"
    plain = shown_on_a_terminal(terminal, words, NO_COLOR="1")
    assert ("merge" in plain, re.search(colour, plain)) == (True, None)
    usual = shown_on_a_terminal(terminal, words, NO_COLOR="")
    assert ("━" in usual, bool(re.search(colour, usual))) == (True, True)


@pytest.mark.parametrize("program", ["invoke", "hostfit"])
def test_invokes_dry_run_changes_nothing(terminal, program):
    before = set(terminal.folder.iterdir()) | {terminal.folder / "__pycache__"}
    for words, status in (
        ("hw.snapshot out.tar", 0),
        ("tune.library hip --example", 0),
        ("env.run -- touch ran", 0),
        ("tune.shapes transformer", 0),
        ("tune.shapes transformer --out a.csv", 2),
        ("fit -- touch ran", 0),
    ):
        terminal.run(program, "--dry", *words.split(), status=status)
    assert set(terminal.folder.iterdir()) <= before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune.library host tasks.py", "Did you mean --shapes tasks.py?"),
        ("build.run .", "Did you mean --source .?"),
        ("flags.check tasks.py", "Did you mean --flagfile tasks.py?"),
        ("env.run tasks.py", "Put it after --."),
        ("hw info", "Did you mean hw.info?"),
        ("--json hw.info", "comes after its task"),
    ],
)
def test_a_word_in_the_wrong_place_gets_the_right_form(terminal, words, message):
    assert message in terminal.run("hostfit", *words.split(), status=2).stderr


def test_a_mistyped_task_fails_an_eval(terminal):
    terminal.run("sh", "-c", 'eval "$(hostfit env.int)"', status=1)


def test_no_result_replaces_its_input_or_a_file_of_another_kind(terminal):
    files = {
        "notes.csv": "a,b\n",
        "run.log": "MKL_VERBOSE SGEMM(N,N,1,2,3,0x1)\n",
        "app.yaml": "flags: {jobs: {type: int32}}\n",
    }
    for name, text in files.items():
        (terminal.folder / name).write_text(text)
    logic = terminal.json("tune.library", "hip", "--example")["logic"]
    (file,) = Path(logic).rglob("*.yaml")
    assert "not replaced" in terminal.refusal("tune.merge", file, file, "notes.csv")
    for words in (
        "tune.shapes run.log --out run.log",
        "flags.export --catalog app.yaml --out app.yaml",
    ):
        assert "which is being read" in terminal.refusal(*words.split())
    assert {name: (terminal.folder / name).read_text() for name in files} == files
