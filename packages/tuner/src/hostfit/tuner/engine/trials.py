"""The record of a search. Each trial is stored as it arrives, so an interrupted run resumes.

A *context* is a digest of all that a timing depends on: machine, compiler, kernel source and
threads. Results from another context are kept, but not used.
"""

import contextlib
import enum
import json
import math
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostfit.hwinfo import difference

from ..errors import TunerError

FORMAT = 1
OWN_FOLDER = "Give this machine a folder of its own with --work."

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS contexts (context TEXT PRIMARY KEY, machine TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS trials (
    context TEXT, size TEXT, candidate TEXT, verdict TEXT NOT NULL, seconds REAL, detail TEXT,
    PRIMARY KEY (context, size, candidate));
CREATE TABLE IF NOT EXISTS winners (
    context TEXT, size TEXT, candidate TEXT NOT NULL, seconds REAL NOT NULL,
    effort REAL NOT NULL, PRIMARY KEY (context, size));
PRAGMA user_version = {FORMAT};
"""


class Verdict(enum.Enum):
    OK = "ok"
    COMPILE_ERROR = "compile error"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    WRONG = "wrong answer"


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    seconds: float = math.inf
    detail: str = ""
    lost_share: float = 0  # of the time that it took, to a busy machine; this is not stored


@dataclass(frozen=True)
class Winner:
    candidate: str
    seconds: float
    effort: float  # the seconds of budget for each size in the run that found it


class Store:
    def __init__(self, connection: sqlite3.Connection, context: str) -> None:
        self._execute = connection.execute
        self._context = context

    def times(self, size: str) -> dict[str, float]:
        """Return the seconds of each candidate tried for a size, infinite where it failed."""
        query = (
            "SELECT candidate, seconds FROM trials WHERE context = ? AND size = ? ORDER BY rowid"
        )
        return dict(self._execute(query, (self._context, size)))

    def count(self, size: str) -> int:
        query = "SELECT count(*) FROM trials WHERE context = ? AND size = ?"
        return int(self._execute(query, (self._context, size)).fetchone()[0])

    def add(self, size: str, candidate: str, trial: Trial) -> None:
        row = self._context, size, candidate, trial.verdict.value, trial.seconds, trial.detail
        self._execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?)", row)

    def winner(self, size: str) -> Winner | None:
        query = "SELECT candidate, seconds, effort FROM winners WHERE context = ? AND size = ?"
        row = self._execute(query, (self._context, size)).fetchone()
        return Winner(*row) if row else None

    def set_winner(self, size: str, winner: Winner) -> None:
        row = self._context, size, winner.candidate, winner.seconds, winner.effort
        self._execute("INSERT OR REPLACE INTO winners VALUES (?, ?, ?, ?, ?)", row)

    def forget(self, size: str) -> None:
        for table in ("trials", "winners"):
            query = f"DELETE FROM {table} WHERE context = ? AND size = ?"
            self._execute(query, (self._context, size))


@contextlib.contextmanager
def open_store(path: Path, context: str, machine: Mapping[str, str]) -> Iterator[Store]:
    """`machine` holds the facts behind a fingerprint. A store of another machine is refused."""
    try:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
            names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if names and "contexts" not in names:  # the first table that the schema makes
                raise TunerError(f"{path} is not hostfit's. Name another folder in --work.")
            if connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise TunerError(f"{path} was written by a newer hostfit. Upgrade hostfit.")
            # One process holds the work folder, and exclusive WAL also works on network drives.
            for pragma in (
                "locking_mode = EXCLUSIVE",
                "journal_mode = WAL",
                "synchronous = NORMAL",
            ):
                connection.execute(f"PRAGMA {pragma}")
            connection.executescript(_SCHEMA)
            for (theirs,) in connection.execute("SELECT DISTINCT machine FROM contexts").fetchall():
                if cause := difference(json.loads(theirs), machine):
                    raise TunerError(
                        f"{path} is from another kind of machine: {cause}. {OWN_FOLDER}"
                    )
            row = context, json.dumps(dict(machine))
            connection.execute("INSERT OR IGNORE INTO contexts VALUES (?, ?)", row)
            yield Store(connection, context)
    except sqlite3.Error as error:
        is_damaged = not isinstance(error, sqlite3.OperationalError)
        remedy = (
            "Move it away to start anew." if is_damaged else "Is the disk full? No trial is lost."
        )
        raise TunerError(f"{path}: {error}. {remedy}") from error
