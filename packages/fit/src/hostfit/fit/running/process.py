"""A kept process, and what it prints, which is read as it arrives.

It is given a pipe and not a file, since `> /dev/stderr` in a script would empty a file.
"""

import contextlib
import fcntl
import os
import termios
import threading
import time
import tty
from collections.abc import Mapping, Sequence
from typing import IO

from hostfit.processes import KeptProcess
from hostfit.tuner import TunerError

from .excerpts import Excerpt
from .runs import Printed

_PIPE_BYTES, _SMALL_READ, _PAUSE_SECONDS = 1 << 20, 1024, 0.002
_TERMINAL_SIZE = 50, 250


class Stream:
    def __init__(self, *, is_terminal: bool = False) -> None:
        """On a terminal, programs write each line at once."""
        self._reader, self.writer = os.openpty() if is_terminal else os.pipe()
        if is_terminal:
            tty.setraw(self.writer)
            if hasattr(termios, "tcsetwinsize"):
                termios.tcsetwinsize(self.writer, _TERMINAL_SIZE)
        else:
            with contextlib.suppress(OSError):
                fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.excerpt, self._is_cut = Excerpt(), False
        self._is_closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def cut(self) -> None:
        """Ignore whatever comes from now on."""
        self._is_cut = True

    def finish(self) -> None:
        """Wait for the rest. A process that is no descendant may have been handed the pipe."""
        self._is_closed.wait(2)

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # a terminal ends with an error
            while piece := os.read(self._reader, _PIPE_BYTES):
                if not self._is_cut:
                    self.excerpt.add(piece)
                if len(piece) < _SMALL_READ:
                    time.sleep(_PAUSE_SECONDS)  # waking for each line would slow the program
        os.close(self._reader)
        self._is_closed.set()

    def printed(self) -> Printed:
        return self.excerpt.printed(self._is_cut)


class Process(KeptProcess):
    ERROR = TunerError

    def __init__(
        self,
        command: Sequence[str],
        environ: Mapping[str, str],
        folder: str | None = None,
        stdin: IO[bytes] | None = None,
        *,
        on_terminal: bool = False,
    ) -> None:
        self.streams = Stream(is_terminal=on_terminal), Stream()
        for stream in self.streams:
            stream.start()
        try:
            super().__init__(command, folder, environ, [stdin, *(s.writer for s in self.streams)])
        finally:
            for stream in self.streams:
                os.close(stream.writer)  # the process has its own

    def close(self) -> None:
        super().close()
        for stream in self.streams:
            stream.finish()

    def last_lines(self) -> str:
        ends = (each.printed().end.splitlines()[-30:] for each in self.streams)
        return "\n".join([line[:300] for end in ends for line in end][-30:])
