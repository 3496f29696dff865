"""A *rank* is one of the processes that a launcher such as mpirun has started on this machine."""

import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hostfit.hwinfo import Machine

_TORCHRUN, _SLURM = "torchrun", "Slurm"
# Each launcher's variables for the local rank and for their number. One that another may have
# started comes first.
_LAUNCHERS = {
    _TORCHRUN: ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    "Open MPI": ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    "MPICH": ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    _SLURM: ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),  # a batch script lacks the second
}
VARIABLES = tuple(name for names in _LAUNCHERS.values() for name in names)

_MOST_ANCESTORS = 64


@dataclass(frozen=True)
class Rank:
    launcher: str
    number: int
    count: int  # of the ranks on this machine
    sharers: int  # how many of them may use this one's CPUs; fewer if the launcher confined it
    has_default_threads: bool  # OMP_NUM_THREADS is the launcher's default, and not the user's


def local_number(environ: Mapping[str, str]) -> int | None:
    """Return the local rank, even from a launcher that does not say how many there are."""
    numbers = (_whole(environ.get(name)) for name, _ in _LAUNCHERS.values())
    return next((each for each in numbers if each is not None), None)


def find_rank(machine: Machine, environ: Mapping[str, str]) -> Rank | None:
    """Return None for a process that is no rank, or that is the only one here."""
    for launcher, (number_name, count_name) in _LAUNCHERS.items():
        number, text = _whole(environ.get(number_name)), environ.get(count_name)
        count = _slurm_count(text, environ) if launcher == _SLURM else _whole(text)
        if number is None or not count or number >= count:
            continue
        if count == 1:  # it may be one of several under the launcher that started this one
            continue
        parent = _launcher_process(number_name, environ) if machine.is_live else None
        all_cpus = _cpus_for_all(launcher, machine, environ, parent)
        sharers = round(count * len(machine.allowed_cpus) / all_cpus) if all_cpus else count
        is_default = launcher == _TORCHRUN and environ.get("OMP_NUM_THREADS") == "1"
        is_default &= not (parent and "OMP_NUM_THREADS" in _first_environ(parent))
        return Rank(launcher, number, count, min(max(sharers, 1), count), is_default)
    return None


def _whole(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else None


def _slurm_count(text: str | None, environ: Mapping[str, str]) -> int | None:
    """Slurm lists every node's, as in `4(x2),3`."""
    node = _whole(environ.get("SLURM_NODEID")) or 0
    for count, repeats in re.findall(r"([0-9]{1,9})(?:\(x([0-9]{1,9})\))?", text or ""):
        if (node := node - int(repeats or 1)) < 0:
            return int(count)
    return None


def _cpus_for_all(
    launcher: str, machine: Machine, environ: Mapping[str, str], parent: int | None
) -> int:
    """Return how many CPUs the launcher had to give out."""
    if launcher == _SLURM and (count := _whole(environ.get("SLURM_CPUS_ON_NODE"))):
        return count  # its daemon is not confined to the job's
    if parent:
        with contextlib.suppress(OSError):
            return len(os.sched_getaffinity(parent))
    if launcher == _TORCHRUN:  # it confines nothing unless it is asked to
        return len(machine.allowed_cpus)
    return len(machine.limits.cpuset or machine.topology.online)


def _launcher_process(variable: str, environ: Mapping[str, str]) -> int | None:
    """Return the nearest ancestor that did not start as this rank. A container may hide it."""
    process = os.getppid()
    with contextlib.suppress(OSError, ValueError):
        for _ in range(_MOST_ANCESTORS):
            if not process:
                break
            if _first_environ(process).get(variable) != environ[variable]:
                return process
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return None


def _first_environ(process: int) -> dict[str, str]:
    """Return the variables that a process started with, or none if it is another user's."""
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path(f"/proc/{process}/environ").read_bytes()).split("\0")
        return {name: value for name, _, value in (each.partition("=") for each in entries)}
    return {}
