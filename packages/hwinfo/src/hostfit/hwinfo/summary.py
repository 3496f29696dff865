"""A machine as plain data, under the keys of `hw.info --json`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from .budgets import BudgetSettings
from .cpusets import CpuSet, format_list
from .isa import usable_sets
from .machine import Machine
from .toolkits import Toolkit, ToolkitSpec


def summarise(
    machine: Machine,
    toolkits: Iterable[ToolkitSpec] = (),
    settings: BudgetSettings | None = None,
) -> dict[str, Any]:
    """Return every fact as JSON values. An unknown one is None, or an empty list or mapping."""
    processor, topology, limits = machine.processor, machine.topology, machine.limits
    settings = settings or BudgetSettings.from_environ()
    budgets = machine.budgets(settings)
    counts_cpus = machine.allowed_cpus or limits.cpu_quota
    return {
        "architecture": processor.architecture,
        "process_architecture": processor.process_architecture,
        "vendor": processor.vendor,
        "model_name": processor.model_name,
        "microarchitecture": machine.microarchitecture,
        "isa": sorted(processor.flags),
        "isa_on_request": sorted(processor.flags_on_request),
        "isa_sets": usable_sets(processor.flags),
        "logical_cpus": len(topology.online) or None,
        "online_cpus": _cpus(topology.online),
        "physical_cores": topology.core_count,
        "threads_per_core": sorted({len(core) for core in topology.cores}),
        "core_kinds": [format_list(kind) for kind in topology.kinds],
        "sockets": len(topology.sockets) or None,
        "numa_nodes": len(machine.memory.nodes) or None,
        "nodes": [
            node.as_dict() | {"cpus": format_list(node.cpus)} for node in machine.memory.nodes
        ],
        "caches": _caches(machine),
        "memory_bytes": machine.memory_bytes,
        "huge_pages": [pool.as_dict() for pool in machine.memory.huge_pages],
        "transparent_huge_pages": machine.memory.transparent_huge_pages,
        "allowed_cpus": _cpus(machine.allowed_cpus),
        "usable_cpus": machine.usable_cpus if counts_cpus else None,
        "usable_cores": machine.usable_cores if counts_cpus else None,
        "usable_memory_bytes": machine.usable_memory_bytes,
        "cpu_limited_by": machine.cpu_limited_by,
        "memory_limited_by": machine.memory_limited_by,
        "limits": limits.as_dict()
        | {"affinity": _cpus(limits.affinity), "cpuset": _cpus(limits.cpuset)}
        | {"memory_nodes": _cpus(limits.memory_nodes)},
        "budgets": budgets and budgets.as_dict(),
        "budget_settings": settings.as_dict(),
        "accelerators": [
            vars(each) | {"instances": [asdict(instance) for instance in each.instances]}
            for each in machine.accelerators
        ],
        "masks": machine.masks,
        "toolkits": [_toolkit(each) for spec in toolkits for each in machine.toolkits(spec)],
        "fingerprint": machine.fingerprint,
        "identity": machine.identity,
    }


def _cpus(cpus: CpuSet | None) -> str | None:
    return format_list(cpus) if cpus else None


def _caches(machine: Machine) -> dict[str, dict[str, Any]]:
    sizes: dict[str, list[int | None]] = {}
    for cache in machine.topology.caches:
        sizes.setdefault(cache.name, []).append(cache.size_bytes)
    return {
        name: {
            "instances": len(each),
            "total_bytes": None if None in each else sum(filter(None, each)),
        }
        for name, each in sorted(sizes.items())
    }


def _toolkit(toolkit: Toolkit) -> dict[str, Any]:
    return {
        "name": toolkit.spec.name,
        "title": toolkit.spec.title,
        "root": str(toolkit.root),
        "version": toolkit.version,
        "found_by": toolkit.found_by,
        "components": {name: str(path) for name, path in toolkit.components.items()},
        "missing": toolkit.missing,
    }
