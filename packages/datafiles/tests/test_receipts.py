import os

import pytest

from hostfit.datafiles import Receipts


@pytest.fixture
def write(tmp_path):
    def write(text, folder=tmp_path):
        with Receipts(folder / ".receipts").writing(folder / "a.log", write.notices.append) as path:
            path.write_text(text)
        return path.name

    write.notices = []
    return write


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("a.*")}


def test_our_own_file_is_replaced_without_a_word_even_after_a_move(write, tmp_path):
    (tmp_path / "here").mkdir()
    write("first", tmp_path / "here")
    write("second", moved := (tmp_path / "here").rename(tmp_path / "there"))
    assert (texts(moved), write.notices) == ({"a.log": "second"}, [])


def test_anothers_file_stays_where_it_is(write, tmp_path):
    (tmp_path / "a.log").write_text("mine")
    (tmp_path / "a.1.log").symlink_to("nowhere")
    assert [write("first"), write("second")] == ["a.2.log"] * 2
    assert os.readlink(tmp_path / "a.1.log") == "nowhere"
    (tmp_path / "a.1.log").unlink()
    assert texts(tmp_path) == {"a.log": "mine", "a.2.log": "second"}


def test_each_edit_is_kept_in_a_backup(write, tmp_path):
    for edit in ("one", "two"):
        write("ours")
        (tmp_path / "a.log").write_text(edit)
    write("ours")
    assert texts(tmp_path) == {"a.log": "ours", "a.log.~1~": "one", "a.log.~2~": "two"}
    assert "a.log.~2~" in write.notices[-1]


def test_a_link_in_the_place_of_our_file_is_not_written_through(write, tmp_path):
    write("same")
    (tmp_path / "a.log").rename(tmp_path / "mine")
    (tmp_path / "a.log").symlink_to("mine")
    write("new")
    assert (tmp_path / "mine").read_text() == "same"
