"""Physical memory: its total, its NUMA nodes and its huge pages."""

import re
from collections.abc import Set

from .cpusets import CpuSet
from .files import PROCESS, Files, whole_number
from .records import Record
from .topology import read_cpus

_NODES = "sys/devices/system/node"
_NVIDIA = "proc/driver/nvidia/gpus"
_PAGES = "sys/kernel/mm"


class Node(Record):
    """A NUMA node. Its number may be any, and it may have no CPUs."""

    number: int
    cpus: CpuSet
    memory_bytes: int | None


class HugePages(Record):
    """The reserved pages of one size."""

    size_bytes: int
    total: int | None
    free: int | None


class Memory(Record):
    total_bytes: int | None = None
    nodes: tuple[Node, ...] = ()
    huge_pages: tuple[HugePages, ...] = ()
    transparent_huge_pages: str | None = None  # always, madvise or never
    gpu_nodes: frozenset[int] = frozenset()  # a GPU's own memory, which is part of the total

    def on_nodes(self, numbers: Set[int]) -> int | None:
        """Return what these nodes hold, unless that is unknown or they are all that there is."""
        sizes = [node.memory_bytes for node in self.nodes if node.number in numbers]
        leaves_out = any(node.memory_bytes for node in self.nodes if node.number not in numbers)
        return sum(filter(None, sizes)) or None if leaves_out and None not in sizes else None


def read_memory(files: Files, online: CpuSet) -> Memory:
    nodes = tuple(_node(files, number, online) for number in files.numbered(_NODES, "node"))
    sizes = [node.memory_bytes for node in nodes]
    total = (
        _total(files, "proc/meminfo")
        or whole_number(files.fields(PROCESS).get("memory_bytes"))
        or (None if None in sizes else sum(filter(None, sizes)))
    )
    mode = re.search(r"\[(\w+)\]", files.text(f"{_PAGES}/transparent_hugepage/enabled"))
    pages = _huge_pages(files)
    return Memory(total or None, nodes, pages, mode[1] if mode else None, _gpu_nodes(files, nodes))


def _gpu_nodes(files: Files, nodes: tuple[Node, ...]) -> frozenset[int]:
    """NVIDIA's driver adds a GPU's memory as a node with no CPUs, as on POWER9."""
    bare = frozenset(node.number for node in nodes if not node.cpus)
    paths = (f"{_NVIDIA}/{name}/numa_status" for name in (files.names(_NVIDIA) if bare else ()))
    return bare & {whole_number(files.fields(path).get("Node")) for path in paths}


def _node(files: Files, number: int, online: CpuSet) -> Node:
    path = f"{_NODES}/node{number}"
    cpus = read_cpus(files, f"{path}/cpulist", f"{path}/cpumap")
    return Node(number, cpus & online, _total(files, f"{path}/meminfo"))


def _total(files: Files, path: str) -> int | None:
    match = re.search(r"MemTotal:\s*([0-9]{1,15}) kB", files.text(path))
    return int(match[1]) << 10 if match else None


def _huge_pages(files: Files) -> tuple[HugePages, ...]:
    pools = []
    for name in files.names(f"{_PAGES}/hugepages"):
        if size := re.fullmatch(r"hugepages-([0-9]{1,12})kB", name):
            total, free = (
                files.number(f"{_PAGES}/hugepages/{name}/{count}_hugepages")
                for count in ("nr", "free")
            )
            pools.append(HugePages(int(size[1]) << 10, total, free))
    return tuple(sorted(pools, key=lambda pool: pool.size_bytes))
