"""A process in a group of its own, with all that it starts there."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any


class Group(subprocess.Popen[str]):
    """It has no input and no terminal, so Ctrl-C is the caller's to handle."""

    def __init__(
        self,
        command: Sequence[str | Path],
        folder: Path | None,
        environ: Mapping[str, str] | None,
        output: IO[Any] | int = subprocess.PIPE,
        pass_fds: Sequence[int] = (),
    ) -> None:
        super().__init__(
            command,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=pass_fds,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def end(self, grace_seconds: float = 0) -> None:
        """With some grace, it is asked first, and may take so long to close its output."""
        if grace_seconds:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.pid, signal.SIGTERM)
                self.communicate(timeout=grace_seconds)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
