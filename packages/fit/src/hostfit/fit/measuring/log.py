"""Stores each run as it ends, so that an interrupted fit goes on where it was.

A fit asks for the same runs in the same order when it is given the same results. So it simply
starts again, and is answered from here until the stored runs are used up. They are a cache for this
very hostfit, and are pickled.
"""

import contextlib
import gzip
import importlib.util
import json
import os
import pickle
import re
import secrets
import shlex
import shutil
import stat
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TypeVar

from hostfit.datafiles import digest, private_file, replacing, write_text
from hostfit.hwinfo import Machine

from ..options import FitOptions

Result = TypeVar("Result")

FORMAT = 1
_STAMP = "stamp.json"
_NOT_OF_A_RUN = ("budget", "time_limit", "thorough", "try_", "input")
# These differ from one terminal or batch job to the next.
_VOLATILE = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TMPDIR|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM"
    r"|(SSH|TMUX|TERM|ITERM|XDG_SESSION|DBUS|VSCODE|GNOME|KITTY|SLURM|PBS|PYTEST|HOSTFIT)(_\w*)?"
)


class StaleRuns(Exception):
    """The command no longer prints what it did in the stored runs. The text says how."""


class RunLog:
    def __init__(
        self, folder: Path, options: FitOptions, machine: Machine, environ: Mapping[str, str]
    ) -> None:
        self._folder, self._options, self._environ = folder, options, environ
        asked = {each.name: getattr(options, each.name) for each in fields(FitOptions)}
        facts = {
            "hostfit": [FORMAT, Path(__file__).parents[1]],
            "the command or its options": [
                {name: each for name, each in asked.items() if name not in _NOT_OF_A_RUN},
                os.getcwd(),
            ],
            "its input": options.input,
            "the environment": {n: v for n, v in environ.items() if not _VOLATILE.fullmatch(n)},
            "the machine": [machine.fingerprint, machine.usable_cpus, machine.usable_cores],
        }
        self._digests = {title: digest(each) for title, each in facts.items()}
        self._asked = Counter[str]()
        self.seed = secrets.randbits(32)  # for the order of a proof's runs
        self.is_stamped = False
        self.is_replaying = self.is_resumed = False  # its last result, and any, was a stored one
        self.is_in_doubt = False  # runs were taken over, and no fresh one has confirmed them

    def open(self) -> str | None:
        """Keep the stored runs if they still hold. If there were any, say what becomes of them."""
        change = None
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stamp = json.loads((self._folder / _STAMP).read_text())
            changes = [
                name for name, each in self._digests.items() if stamp["digests"][name] != each
            ]
            changes += [path for path, state in stamp["files"].items() if _state(path) != state]
            if not (change := next(iter(changes), None)):
                self.seed, self.is_stamped, self.is_in_doubt = int(stamp["seed"]), True, True
                count = len([*self._folder.glob("*.gz")])
                return f"Going on from the {count} stored runs of an unfinished fit."
        self.clear()
        self._folder.mkdir(0o700, parents=True)
        return change and f"The runs of an unfinished fit are not used, as {change} has changed."

    def stamp(self, used: Iterable[str], since_ns: int) -> None:
        """Record the command's files. Those that have changed since then are its own outputs."""
        if self.is_stamped:
            return
        paths = {*self._named_files(), *used}
        paths |= {importlib.util.source_from_cache(each) for each in paths if _is_bytecode(each)}
        states = {each: _state(each) for each in paths if not each.startswith(("/proc/", "/sys/"))}
        files = {path: state for path, state in states.items() if state and state[0] < since_ns}
        stamp = {"format": FORMAT, "digests": self._digests, "seed": self.seed, "files": files}
        write_text(private_file(self._folder / _STAMP), json.dumps(stamp))
        self.is_stamped = True

    def stored(self, key: object, measure: Callable[[], Result]) -> Result:
        """Return the next result that is stored under a key, or else measure and store it."""
        self._asked[name := digest(key)[:24]] += 1
        path = self._folder / f"{name}-{self._asked[name]}.gz"
        with contextlib.suppress(OSError, EOFError, zlib.error, pickle.UnpicklingError):
            result: Result = pickle.loads(gzip.decompress(path.read_bytes()))
            self.is_replaying = self.is_resumed = True
            return result
        self.is_replaying = False
        result = measure()
        with replacing(path) as draft:
            private_file(draft).write_bytes(gzip.compress(pickle.dumps(result), 1))
        return result

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _named_files(self) -> set[str]:
        """The probe does not see a program being started, nor what a load or a static one opens."""
        options = self._options
        texts = (
            *map(str, options.command),
            options.prepare,
            options.load,
            options.ready,
            options.check,
        )
        words = {*filter(None, texts)}
        for text in [*words]:
            with contextlib.suppress(ValueError):
                words.update(shlex.shlex(text, posix=True, punctuation_chars=True))
        words |= {word.partition("=")[2] for word in words}
        words |= {shutil.which(word, path=self._environ.get("PATH")) or "" for word in words}
        return {os.path.abspath(word) for word in words if word}


def _is_bytecode(path: str) -> bool:
    return bool(re.search(r"/__pycache__/[^/.]+\.[^/.]+\.pyc$", path))


def _state(path: str) -> list[int] | None:
    """Any write, and any replacement, changes a file's ctime."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((found := os.stat(path)).st_mode):
            return [found.st_ctime_ns, found.st_size]
    return None
