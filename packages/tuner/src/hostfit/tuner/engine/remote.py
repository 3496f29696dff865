"""What runs on a Dask worker. Nothing here needs the caller's files."""

import contextlib
import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import get_worker

from hostfit import hwinfo
from hostfit.datafiles import digest

from ..errors import TunerError
from ..gemm import Size
from .backend import Toolchain, ToolchainFinder
from .size_search import Finding, Job, search_size
from .trials import Trial

Cpus = frozenset[int]
Entry = tuple[str, str, float, str]  # a trial's kernel, verdict, seconds and detail


@dataclass(frozen=True)
class Resources:
    """What a worker is, and what it could time on."""

    facts: Mapping[str, str]  # all of which must be the caller's
    host: str  # the same for workers that share processors, even from different containers
    cores: Sequence[Cpus]  # whole cores, with their SMT siblings
    usable_cores: int  # fewer than those, under a quota
    gpus: Sequence[str]


@dataclass(frozen=True)
class Allocation:
    """What one worker has to itself."""

    host: str
    cores: Sequence[Cpus]
    gpu: str | None

    @property
    def claims(self) -> set[object]:
        return {*((self.host, core) for core in self.cores), *filter(None, [self.gpu])}


def facts_of(toolchain: Toolchain) -> dict[str, str]:
    # Two checkouts may have one version number, so the source counts too.
    version = "".join({each.version for each in metadata.distributions(name="hostfit")})
    ours = f"{version} ({digest(Path(__file__).parents[1])[:8]})".strip()
    return {**toolchain.identity, "compiler": toolchain.compiler_name, "hostfit": ours}


def describe_worker(find_toolchain: ToolchainFinder) -> Resources | str:
    """Return its resources, or what this machine lacks."""
    machine = hwinfo.probe()
    try:
        toolchain = find_toolchain(machine)
    except Exception as error:  # as text, which the caller can read whatever its version is
        return str(error)
    allowed, host = machine.allowed_cpus, Path("/proc/sys/kernel/random/boot_id").read_text()
    cores = [frozenset(core) for core in machine.topology.cores if core & allowed]
    cores = cores or [frozenset({cpu}) for cpu in allowed]
    return Resources(
        facts_of(toolchain), host, sorted(cores, key=min), machine.usable_cores, toolchain.gpus
    )


class RemoteRunner:
    """An open runner. It is a task's result, so Dask drops it when the caller has gone, however."""

    def __init__(
        self, find_toolchain: ToolchainFinder, allocation: Allocation, sizes: Iterable[Size]
    ) -> None:
        self._allocation, stack = allocation, contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        folder = tempfile.TemporaryDirectory(dir=get_worker().local_directory)
        toolchain = find_toolchain(hwinfo.probe())
        with _confined(allocation):
            place = Path(stack.enter_context(folder))
            self._runner = stack.enter_context(
                toolchain.open_runner(place, len(allocation.cores), allocation.gpu)
            )
            self._runner.warm_up(sizes)

    def search(self, job: Job, topic: str) -> tuple[Finding, list[Entry]]:
        """Publish each trial as it ends. They are returned too, as an event may arrive late."""
        worker, entries = get_worker(), list[Entry]()
        key = worker.get_current_task()

        def record(kernel: str, trial: Trial) -> None:
            entries.append((kernel, trial.verdict.value, trial.seconds, trial.detail))
            worker.log_event(topic, (key, entries[-1]))
            task: Any = worker.state.tasks.get(key)
            if not task or task.state == "cancelled":
                raise TunerError("the caller has gone")

        with _confined(self._allocation):
            return search_size(job, self._runner, record), entries


@contextlib.contextmanager
def _confined(allocation: Allocation) -> Iterator[None]:
    """Wait for any other job on the allocation, then confine this thread and its children."""
    before = os.sched_getaffinity(0)
    # Every user can lock these, nothing is written, and a lock ends with its process.
    paths = [f"/sys/devices/system/cpu/cpu{min(core)}" for core in allocation.cores]
    paths += [str(each) for each in _gpu_files(allocation.gpu)]
    with contextlib.ExitStack() as stack:
        for path in filter(os.path.exists, paths):
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.sched_setaffinity(0, before & frozenset[int]().union(*allocation.cores))
        stack.callback(os.sched_setaffinity, 0, before)
        yield


def _gpu_files(uuid: str | None) -> list[Path]:
    files = Path("/proc/driver/nvidia/gpus").glob("*/information")
    return [path for path in files if uuid and uuid in path.read_text()]
