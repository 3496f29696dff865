"""What docs/development.md says of the structure, and of adding to it, is true."""

import json
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/development.md").read_text()
# Its score is made up from its environment, so that no test depends on a real time.
SCORED = """import os
print("score", 50 if os.environ["WANTED"] in os.environ else 100)
"""


def blocks(title):
    section = PAGE.partition(f"# {title}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.S)


def kept_by_a_fit(terminal, **environ):
    (terminal.folder / "app.py").write_text(SCORED)
    words = (
        "fit",
        "--thorough",
        "--json",
        r"--metric=score (\d+)",
        "--",
        sys.executable,
        "-S",
        "app.py",
    )
    result = json.loads(terminal.run("hostfit", *words, **environ).stdout)
    return [each["name"] for each in result["changes"]]


@pytest.mark.long
def test_a_new_preset_needs_no_code(terminal):
    (folder := terminal.folder / "xdg/hostfit/presets").mkdir(parents=True)
    (folder / "one-arena.yaml").write_text(blocks("Adding a preset")[0])
    assert kept_by_a_fit(terminal, WANTED="MALLOC_ARENA_MAX") == ["one-arena"]
    for option in ("--preset=one-arena", "--profile=default"):
        shown = terminal.run("hostfit", "env.run", option, "--", "printenv", "MALLOC_ARENA_MAX")
        assert shown.stdout == "1\n"


@pytest.mark.long
def test_a_new_lever_needs_no_fork(terminal):
    lever, declared = blocks("Adding a lever")
    group, entry = re.fullmatch(r'\[project.entry-points."(.*)"\]\n(.*)\n', declared).groups()
    (package := terminal.folder / "site/top_pad-1.dist-info").mkdir(parents=True)
    (package / "entry_points.txt").write_text(f"[{group}]\n" + entry.replace('"', ""))
    (package / "METADATA").write_text("Name: top-pad\nVersion: 1\n")
    (package.parent / "top_pad.py").write_text(lever)
    assert kept_by_a_fit(terminal, WANTED="MALLOC_TOP_PAD_", PYTHONPATH="site") == ["top-pad"]
    (package.parent / "top_pad.py").write_text("TopPad = 1")
    said = terminal.run("hostfit", "fit", "--plan", "--", "true", PYTHONPATH="site", status=1)
    assert "the lever top-pad (top_pad:TopPad) cannot be used" in said.stderr


def test_the_diagrams_show_the_layers_that_are_checked():
    contracts = re.findall(r"layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.S)
    *layered, _ = (
        [set(layer.replace("hostfit.", "").split(" | ")) for layer in re.findall(r'"(.*?)"', each)]
        for each in contracts
    )
    for diagram, layers in zip(blocks("Development"), layered, strict=True):
        rows = (set(re.split(r"\s\s+", line.strip())[:-1]) for line in diagram.splitlines())
        assert [row for row in rows if any(map(str.isalpha, row))] == layers
