import contextlib
import sqlite3

import pytest

from hostfit.tuner import TunerError
from hostfit.tuner.engine.trials import open_store


def test_another_programs_database_is_left_as_it_is(tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "trials.sqlite")) as connection:
        connection.execute("CREATE TABLE trials (number)")
    before = path.read_bytes()
    with pytest.raises(TunerError, match="is not hostfit's"), open_store(path, "", {}):
        pass
    assert path.read_bytes() == before
