"""What a command line or its output holds stays with its user."""

import os
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
PROGRAM = """case ${MODE-} in fast) echo 'seconds 1';; *) echo 'seconds 2';; esac
echo "key=printed-secret $([ "${MODE-}" = wrong ] && echo other)"
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


@pytest.mark.long
def test_a_profile_is_private_and_its_export_holds_no_secret(terminal):
    (terminal.folder / "app.sh").write_text(PROGRAM)
    options = "--name=app", r"--metric=seconds (\d)", "--try=MODE=fast,wrong"
    terminal.invoke("fit", *options, "--", "sh", "app.sh", "--token=given-secret")
    stored, out = terminal.folder / "data/hostfit/profiles", terminal.folder / "out"
    assert "printed-secret" in (stored / "app/result.json").read_text()
    assert open_to_others(stored) == []
    assert not (next(terminal.folder.glob("cache/hostfit/fit/*/app")).stat().st_mode & 0o077)

    terminal.invoke("profile.export", "app", "out")
    modes = {each.name: each.stat().st_mode & 0o777 for each in out.iterdir()}
    assert modes == {"run": 0o755, "profile.json": 0o644, ".hostfit-files.json": 0o644}
    assert not any("secret" in each.read_text() for each in out.iterdir())
    assert terminal.run("out/run", "printenv", "MODE").stdout == "fast\n"
    assert "MODE=fast" in terminal.invoke("profile.show", "./out").stdout
    assert "holds no command" in terminal.refusal("profile.check", "./out", status=1)
    shutil.copytree(out, stored / "copy")
    assert "copy" in terminal.invoke("profile.list").stdout


def test_what_an_earlier_release_left_open_is_closed_or_taken_out(terminal):
    stored = terminal.folder / "data/hostfit/profiles"
    shutil.copytree(RELEASED / "0.2.0/exported", stored / "app")
    out = shutil.copytree(RELEASED / "0.2.0/exported", terminal.folder / "out")
    assert "new folder" in terminal.refusal("profile.export", "./out", "out", status=1)
    terminal.invoke("profile.export", "app", "out")
    assert stored.stat().st_mode & 0o777 == 0o700
    assert sorted(os.listdir(out)) == [".hostfit-files.json", "profile.json", "run"]
    assert "case ${MODE-}" not in (out / "profile.json").read_text()
    assert "case ${MODE-}" in terminal.json("profile.show", "app")["command"]
