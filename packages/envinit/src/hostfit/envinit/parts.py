"""A *part* is one change that may make a program faster, with the library that it needs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .conditions import Conditions
from .libraries import NotFound, preloaded, preloading
from .plan import Action, Change, EnvError, Plan
from .planner import preset_plan
from .presets import Preset, Role
from .threads import thread_plan

if TYPE_CHECKING:
    from hostfit.hwinfo import Machine


@dataclass(frozen=True)
class Part:
    name: str
    role: Role
    summary: str
    library: str | None = None  # to preload
    changes: tuple[Change, ...] = ()
    conditions: Conditions | None = None

    @property
    def where_it_helps(self) -> Conditions:
        """Its conditions, or those that its role implies."""
        return self.conditions or Conditions(any_processor=self.role is Role.ALLOCATOR)

    @property
    def is_tuned_kernels(self) -> bool:
        return self.name == "gemm" and bool(self.library)

    def plan(self, folder: str = "") -> Plan:
        """A library with no folder of its own is in `folder`."""
        path = self.library and os.path.join(folder, self.library)
        return (preloading(path, self.summary) if path else Plan()) + Plan(self.changes)


def parts_to_try(
    machine: Machine, presets: Sequence[Preset], environ: Mapping[str, str]
) -> tuple[dict[str, Part], dict[str, str]]:
    """Return the allocators, OpenMP runtimes and thread counts, and why any is left out."""
    parts, left_out, cores = {}, {}, machine.usable_cores
    for preset in presets:
        if preset.role in (Role.ALLOCATOR, Role.OPENMP):
            try:
                parts[preset.name] = _of_preset(preset, environ, cores)
            except NotFound as error:
                left_out[preset.name] = preset.install or str(error)
            except EnvError as error:
                left_out[preset.name] = str(error)
    # A library that sees no limit takes a thread for each CPU, so that needs no trial.
    counts = {1, cores // 2, cores} - {0, len(machine.topology.online)}
    if environ.get("OMP_NUM_THREADS"):
        counts, left_out["threads"] = set(), "you have set OMP_NUM_THREADS"
    for count in sorted(counts):
        name, summary = f"threads-{count}", f"{count} thread{'s' * (count > 1)}"
        changes = thread_plan(count, reason="the fastest number").changes
        conditions = Conditions(cores=cores, threads=count)
        parts[name] = Part(name, Role.THREADS, summary, None, changes, conditions)
    return parts, left_out


def _of_preset(preset: Preset, environ: Mapping[str, str], cores: int) -> Part:
    if preloaded(preset, environ):
        raise EnvError("you preload it already")
    plan = preset_plan(preset, environ, True, is_required=True)
    loader = ("LD_LIBRARY_PATH", "LD_PRELOAD") if preset.libraries else ()
    path = "/".join(each.value for each in plan.changes if each.name in loader)
    changes = (c for c in plan.changes if c.name not in loader and c.action is not Action.SKIP)
    conditions = Conditions(any_processor=preset.role is Role.ALLOCATOR, cores=cores)
    return Part(preset.name, preset.role, preset.summary, path or None, tuple(changes), conditions)
