"""A script that runs one command, and then ends every process that came from it.

As a subreaper it inherits each orphan, whatever group or session that has moved to. It ends them
all when its control pipe closes, which also happens if hostfit is killed. A byte on that pipe asks
them to end by SIGTERM first. It reports in lines of JSON.

Its arguments are the descriptors of the two pipes. It imports nothing of hostfit's.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    def __init__(self, control: int, reports: int) -> None:
        self._control, self._reports, self._is_unheard = control, reports, False

    def keep(self) -> None:
        with open(self._control, "rb", closefd=False) as file:
            job, folder, is_folder_temporary = json.loads(file.readline())
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        start = time.monotonic()
        try:
            self._command = subprocess.Popen(**job, cwd=folder, start_new_session=True)
        except OSError as error:
            self._report(error=error.strerror)
            return
        try:
            self._report(start=start)
            self._wait(signals)
        finally:
            while _signal_children(signal.SIGKILL):
                self._reap(0)
        if is_folder_temporary and self._is_unheard:
            subprocess.run(["rm", "-rf", "--", folder])

    def _wait(self, signals: int) -> None:
        is_ending, asked = False, set[int]()
        while True:
            readable = select.select([self._control, signals], [], [])[0]
            if signals in readable and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return
            if self._control in readable and not (is_ending := bool(os.read(self._control, 1))):
                return
            if self._reap(os.WNOHANG) and is_ending:
                asked |= _ask_groups_to_end(asked)

    def _reap(self, first_wait: int) -> bool:
        """Return whether any child is left."""
        try:
            pid, status, usage = os.wait4(-1, first_wait)
            while pid:
                if pid == self._command.pid and self._command.returncode is None:
                    self._command.returncode = code = os.waitstatus_to_exitcode(status)
                    times = {"user": usage.ru_utime, "system": usage.ru_stime}
                    self._report(end=time.monotonic(), status=code, kib=usage.ru_maxrss, **times)
                pid, status, usage = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            self._report(is_empty=True)
            return False
        return True

    def _report(self, **facts: object) -> None:
        try:
            os.write(self._reports, json.dumps(facts).encode() + b"\n")
        except BrokenPipeError:
            self._is_unheard = True  # hostfit has died


def _children() -> dict[int, int]:
    """Return each one's process group. Only this process reaps them, so no number is reused."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return {}
    found = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
            _, parent, group = file.read().rpartition(b")")[2].split()[:3]
            if int(parent) == os.getpid():
                found[int(name)] = int(group)
    return found


def _signal_children(number: int) -> bool:
    """Return whether any could be sent it. One that runs as another user cannot."""
    is_sent = False
    for pid in _children():
        with contextlib.suppress(PermissionError):
            os.kill(pid, number)
            is_sent = True
    return is_sent


def _ask_groups_to_end(asked: set[int]) -> set[int]:
    groups = set(_children().values()) - asked
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGTERM)
    return groups


if __name__ == "__main__":
    Keeper(int(sys.argv[1]), int(sys.argv[2])).keep()
    os._exit(0)  # Python's own clean-up would only add to each run's time
