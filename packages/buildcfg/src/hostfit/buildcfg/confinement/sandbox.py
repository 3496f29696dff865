"""Runs commands that may change nothing but a scratch folder.

They first see the real files, which costs nothing. Most projects change none. Once one tries to,
the sandbox *adapts*: it makes a mirror, and the work starts again there. Callers deal in real paths
only.
"""

import contextlib
import errno
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from hostfit.processes import Group, Log, run_command

from ..git_settings import with_git_settings
from . import landlock
from .descendants import end_marked, has_mark
from .mirror import Mirror
from .syscalls import Act, Attempt, hold_changes, judging

# A project may ask a GPU what it is, and a driver's files are opened for writing even then.
_DEVICES = re.compile(
    r"/dev/(null|zero|full|u?random|tty|ptmx|pts|kfd|dri|dxg|accel|(nvidia|cambricon|xpu)[^/]*)(/|$)"
)
_SHARED_MEMORY = "/dev/shm"
_OWNER = "HOSTFIT_SANDBOX"  # in the environment of each process that a command leads to


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Before Python 3.11.8, TemporaryDirectory may change the mode of what a link points to."""
    folder = Path(tempfile.mkdtemp(prefix="hostfit-")).resolve()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        for parent, names, _ in os.walk(folder):  # what is left is in folders that are read-only
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


class Sandbox:
    def __init__(self, source: Path, scratch: Path, environ: Mapping[str, str]) -> None:
        self.source, self.scratch, self._environ = source, scratch, environ
        self._abi, self._is_watched = _landlock_abi(), _can_watch()
        self._mirror: Mirror | None = None
        self._mirrored: set[str] = set()  # paths that the commands are given in the mirror
        self._shared: set[str] = set()  # what they have made in /dev/shm
        self.refused: list[str] = []  # the paths that they were kept from changing
        (scratch / "tmp").mkdir()
        if not self._is_watched:  # nothing would tell that a mirror is needed
            self._make_mirror()

    @property
    def is_confined(self) -> bool:
        """Whether the kernel keeps every change inside."""
        return bool(self._abi and self._is_watched)

    @property
    def has_mirror(self) -> bool:
        return bool(self._mirror)

    @property
    def is_partial(self) -> bool:
        """Whether the mirror has stand-ins for some of the sources."""
        return bool(self._mirror and self._mirror.is_partial)

    @property
    def prefix(self) -> str:
        """What a path in the mirror has before the real one."""
        return f"{self.scratch}/mirror"

    def seen(self, path: Path) -> Path:
        """Return where a real path is as the commands have left it."""
        is_outside = path.is_absolute() and not path.is_relative_to(self.scratch)
        return Path(f"{self.prefix}{path}") if self._mirror and is_outside else path

    def inward(self, value: str) -> str:
        """Return a value as a command should get it, with its paths in the mirror."""

        def moved(path: str) -> str:
            is_mirrored = any(_is_within(path, each) for each in self._mirrored)
            is_ours = _is_within(path, str(self.scratch))
            return self.prefix + path if is_mirrored and not is_ours else path

        return ";".join(map(moved, value.split(";")))

    def outward(self, text: str) -> str:
        """Return what a command wrote, plainly or as JSON, with real paths."""
        if not self._mirror:
            return text
        return text.replace(self.prefix, "").replace(json.dumps(self.prefix)[1:-1], "")

    def has_refused(self, path: Path | None) -> bool:
        """Tell whether the commands were kept from making or replacing a path.

        An archive is unpacked beside its place, and then moved there.
        """
        return path is not None and any(
            path.is_relative_to(each)
            or path in Path(each).parents
            or path.parent == Path(each).parent
            for each in self.refused
        )

    def can_adapt(self, values: Mapping[str, str]) -> bool:
        """Tell whether something was refused that could be allowed in a mirror."""
        # A relative path may lead anywhere under the same top folder.
        tops = [Path(*each.parts[:2]) for each in (self.source, Path.cwd())]
        is_near = any(Path(path).is_relative_to(top) for path in self.refused for top in tops)
        return (is_near and not self._mirror) or bool(self._leads(values))

    def adapt(self, values: Mapping[str, str]) -> None:
        if not self._mirror:
            self._make_mirror()
        self._mirrored |= self._leads(values)
        self.refused.clear()

    def overwritten(self) -> list[str]:
        """Return the real files that the commands would have replaced or removed."""
        changed = self._mirror.changed() if self._mirror else []
        refused = (path for path in self.refused if "/.git/" not in path and os.path.isfile(path))
        return sorted({*changed, *refused})

    def run(
        self,
        command: Sequence[str | Path],
        *,
        log: Log | None = None,
        divert: Callable[[str], bool] | None = None,
    ) -> str:
        """Like `run_command`. No process outlives it."""
        owner = uuid.uuid4().hex
        if self._mirror:
            # Popen's own chdir would wait for `_judge` while it keeps every other thread waiting.
            command = ["/bin/sh", "-c", 'cd -P "$0" && exec "$@"', self.seen(Path.cwd()), *command]
        with contextlib.ExitStack() as stack:
            # Restrictions last for a thread's life, and pass to the processes that it starts.
            thread = stack.enter_context(ThreadPoolExecutor(1))
            if self._abi:
                folders = [self.scratch, *self._shared_memory()]
                thread.submit(landlock.restrict_thread, self._abi, folders, _devices()).result()
            if self._is_watched:
                stack.callback(self._remove_shared)
                stack.enter_context(judging(thread.submit(hold_changes).result(), self._judge))
            # A server that stayed, such as sccache's, would fail the user's own builds.
            stack.callback(end_marked, f":{owner}\0")
            return run_command(
                command,
                log=log,
                environ=self._environment() | {_OWNER: f"{self.scratch}:{owner}"},
                divert=divert,
                start=lambda *given: thread.submit(Group, *given).result(),
            )

    def _make_mirror(self) -> None:
        self._mirror = Mirror(Path(self.prefix), self.source, self.scratch)
        self._mirrored.update(map(str, self._mirror.trees))

    def _leads(self, values: Mapping[str, str]) -> set[str]:
        """Return the given paths that may have led to a refused one, such as $HOME or a cache."""
        given = {text.rstrip("/") for text in (*self._environ.values(), *values.values())}
        unmoved = (text for text in given if text.startswith("/") and self.inward(text) == text)
        real = {text: os.path.realpath(text) for text in unmoved}
        return {text for text in real if any(_is_within(path, real[text]) for path in self.refused)}

    def _environment(self) -> dict[str, str]:
        environ = {
            # A list for a search is only read.
            name: text if ":" in text else self.inward(text)
            for name, text in self._environ.items()
        }
        temporary = self.scratch / "tmp"
        environ |= {
            "TMPDIR": str(temporary),
            # These would write only to save time later, and so call for a mirror in vain.
            "CCACHE_DISABLE": "1",
            "CCACHE_DIR": str(temporary / "ccache"),
            "CUDA_CACHE_DISABLE": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            # The user's sccache server is not confined, and ours must not serve the user's builds.
            "SCCACHE_DIR": str(temporary / "sccache"),
            "SCCACHE_SERVER_PORT": str(_free_port()),
        }
        environ.pop("SCCACHE_SERVER_UDS", None)
        # A copy has another inode, and git would take it for an edited file.
        copies = {"core.checkStat": "minimal", "core.trustctime": "false"}
        return with_git_settings(environ, copies) if self._mirror else environ

    def _judge(self, attempt: Attempt) -> int:
        act, path, follows = attempt
        if act is Act.SIGNAL:
            is_open = self._abi >= landlock.SIGNAL_ABI or path == "0"
            mark = f"{_OWNER}={self.scratch}:"
            return 0 if is_open or has_mark(path.lstrip("-"), mark) else errno.EPERM
        if act is Act.MAKE and os.path.lexists(path):  # CMake makes every parent of a folder
            return errno.EEXIST
        if act is Act.REMOVE and not os.path.lexists(path):
            return errno.ENOENT
        if self._mirror:
            self._mirror.open(path, follows=follows or act is Act.LINK)
        if act is Act.ENTER:
            return 0
        folder, name = os.path.split(path.rstrip("/"))
        if follows or name in ("", ".", ".."):
            real = os.path.realpath(path)
        else:
            real = os.path.join(os.path.realpath(folder), name)
        if _is_within(real, str(self.scratch)) or self._is_own_shared_memory(real):
            return 0
        if act is Act.WRITE and (_DEVICES.match(real) or re.match(r"/proc/\d+/fd/", real)):
            return 0  # the latter is a pipe, as /dev/stdout may be
        if act is Act.LINK:
            return errno.EXDEV  # which makes a program copy the file
        if not real.startswith(("/dev/", "/proc/", "/sys/")):
            self.refused.append(real)
        return errno.EACCES

    def _shared_memory(self) -> list[Path]:
        """Landlock cannot tell new files from others there, so that takes `_judge`."""
        is_usable = self._is_watched and os.path.isdir(_SHARED_MEMORY)
        return [Path(_SHARED_MEMORY)] if is_usable else []

    def _is_own_shared_memory(self, path: str) -> bool:
        """Python's multiprocessing and MPI work only if they can make files there."""
        if os.path.dirname(path) == _SHARED_MEMORY and not os.path.lexists(path):
            self._shared.add(path)
        return path in self._shared

    def _remove_shared(self) -> None:
        for path in [*self._shared]:
            with contextlib.suppress(OSError):
                os.unlink(path)


@cache
def _landlock_abi() -> int:
    """A container may answer the question for the version, and still refuse the rest."""
    abi = landlock.usable_abi()
    try:
        with ThreadPoolExecutor(1) as thread:
            return abi and (thread.submit(landlock.restrict_thread, abi, [], []).result() or abi)
    except OSError:
        return 0


@cache
def _can_watch() -> bool:
    """That takes a filter of our own, and the right to read a child's memory."""
    paths: list[str] = []

    def note(attempt: Attempt) -> int:
        paths.append(attempt.path)
        return 0

    with (
        contextlib.suppress(OSError),
        ThreadPoolExecutor(1) as thread,
        judging(thread.submit(hold_changes).result(), note),
    ):
        command = ["/bin/sh", "-c", "cd /"]
        thread.submit(subprocess.run, command, env={}, capture_output=True).result()
    return "/" in paths


def _devices() -> Iterator[Path]:
    return (path for path in Path("/dev").glob("*") if _DEVICES.match(str(path)))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _free_port() -> int:
    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
    return 0
