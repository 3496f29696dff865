import os
from pathlib import Path

import pytest

from hostfit.datafiles import private_file, private_folder, write_text


@pytest.fixture(autouse=True)
def open_umask():
    usual = os.umask(0)
    yield
    os.umask(usual)


def mode(path):
    return path.stat().st_mode & 0o777


def test_new_ones_are_the_owners_alone(tmp_path):
    assert mode(private_folder(tmp_path / "a/b")) == 0o700
    write_text(log := private_file(tmp_path / "c/log"), "token")
    assert mode(log) == 0o600


def test_existing_ones_are_closed_and_keep_what_they_hold(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "log").write_text("token")
    assert mode(private_file(folder / "log")) == 0o600
    assert mode(folder) == 0o777
    assert mode(private_folder(folder)) == 0o700
    assert (folder / "log").read_text() == "token"


def test_a_device_is_left_alone(monkeypatch):
    monkeypatch.setattr(os, "chmod", lambda *_: pytest.fail("its mode was changed"))
    assert private_file(Path(os.devnull)) == Path(os.devnull)
