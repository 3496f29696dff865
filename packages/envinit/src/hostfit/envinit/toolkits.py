"""Which GPU toolkits to set up, and the environment in which their programs find each other."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .places import installed, matches
from .plan import Action, Change, EnvError, NoToolkit, Plan, skipped
from .presets import Preset

if TYPE_CHECKING:
    from hostfit.hwinfo import Machine, Toolkit, ToolkitSpec


def toolkit_plan(toolkit: Toolkit) -> Plan:
    """Name the toolkit's root in the vendor's variables, and put its programs on PATH."""
    spec, root = toolkit.spec, toolkit.root
    reason = f"{spec.title} was found through {toolkit.found_by}"
    changes = [Change(Action.DEFAULT, name, str(root), reason) for name in spec.variables]
    if spec.program and spec.program in toolkit.components:
        folder = toolkit.components[spec.program].parent
        changes.append(Change(Action.PREPEND, "PATH", str(folder), f"it holds {spec.program}"))
    return Plan(tuple(changes))


def choose_toolkits(machine: Machine, specs: Sequence[ToolkitSpec]) -> tuple[list[Toolkit], Plan]:
    """Return those with a device or named in a variable, or else all. The plan explains."""
    from hostfit.hwinfo.drivers import driver_fault, how_to_install

    installs = {spec.name: how_to_install(spec, machine.accelerators) for spec in specs}
    installed = {spec.name: machine.toolkits(spec) for spec in specs}
    found = [_best_of(toolkits, machine) for toolkits in installed.values() if toolkits]
    vendors = {device.vendor for device in machine.accelerators}
    if not found:
        wanted = [spec for spec in specs if spec.vendor in vendors] or specs
        remedies = (_where_and_how(spec, installs[spec.name]) for spec in wanted)
        raise NoToolkit("\n".join(["no GPU toolkit was found.", *remedies]))
    is_narrowed = any(toolkit.spec.vendor in vendors for toolkit in found)
    chosen, plan, warnings = [], Plan(), []
    for toolkit in found:
        spec = toolkit.spec
        if is_narrowed and spec.vendor not in vendors and toolkit.found_by not in spec.variables:
            plan += skipped(spec.title, f"it is in {toolkit.root}, but has no device here")
            continue
        chosen.append(toolkit)
        devices = [device for device in machine.accelerators if device.vendor == spec.vendor]
        if not devices:
            warnings.append(f"{spec.title} is set up, but this machine has no device for it.")
        elif all(device.visible is False for device in devices):
            warnings.append(f"No device is visible to {spec.title}. hw.info says why.")
        first = installed[spec.name][0]
        if fault := driver_fault(first, machine):
            instead = f"{spec.title} {toolkit.version} in {toolkit.root} is used instead."
            warnings.append(f"{fault} {installs[spec.name] if toolkit == first else instead}")
    warnings += [
        f"There is a device for {spec.title}, but no toolkit. {installs[spec.name]}"
        for spec in specs
        if spec.vendor in vendors - {toolkit.spec.vendor for toolkit in found}
    ]
    return chosen, plan + Plan(warnings=tuple(warnings))


def _best_of(found: Sequence[Toolkit], machine: Machine) -> Toolkit:
    """Take the first, unless the driver cannot run it, it was not named, and another would do."""
    from hostfit.hwinfo.drivers import driver_fault

    first, spec = found[0], found[0].spec
    if first.found_by in spec.variables or not driver_fault(first, machine):
        return first
    whole = (
        n for n in found if spec.program in n.components or spec.program not in first.components
    )
    return next((each for each in whole if not driver_fault(each, machine)), first)


def entering(
    toolkit: Toolkit, preset: Preset | None, environ: Mapping[str, str], machine: Machine
) -> Plan:
    """Return the paths of a toolkit, or what its script sets. A snapshot's has nothing to run."""
    from hostfit.hwinfo.drivers import how_to_install

    spec, live = toolkit.spec, machine.is_live
    warnings = [
        f"{name} names {environ[name]}, which is not a folder."
        for name in spec.variables
        if live and environ.get(name) and not os.path.isdir(environ[name])
    ]
    if "~" in toolkit.root.parts:
        warnings.append(f"The snapshot hides the home folder: replace the ~ in {toolkit.root}.")
    if preset and preset.script:
        return _sourcing(toolkit, preset, environ, live) + Plan(warnings=tuple(warnings))
    if spec.program and spec.program not in toolkit.components:
        install = how_to_install(spec, machine.accelerators)
        warnings.append(f"{spec.title} in {toolkit.root} has no {spec.program}. {install}")
    changes, known = [], {str(path.parent) for path in toolkit.components.values()}
    for name, folders in preset.paths.items() if preset else ():
        for folder in reversed(folders):
            path = str(toolkit.root / folder)
            if matches([str(toolkit.root)], folder) if live else path in known:
                changes.append(Change(Action.PREPEND, name, path, f"part of {spec.title}"))
    basic = toolkit_plan(toolkit)
    taken = {(change.name, change.value) for change in basic.changes}
    return basic + Plan(
        tuple(c for c in changes if (c.name, c.value) not in taken), tuple(warnings)
    )


def _sourcing(toolkit: Toolkit, preset: Preset, environ: Mapping[str, str], live: bool) -> Plan:
    from .vendor_scripts import script_plan

    spec, script = toolkit.spec, toolkit.components.get(preset.script or "")
    clash = installed(preset.script_clashes, environ) if live else None
    if not script:
        why = f"the one in {toolkit.root} has no script to source"
        if toolkit.found_by in spec.variables and not toolkit.components:
            raise EnvError(
                f"{toolkit.found_by} names {toolkit.root}, which holds no {spec.title}. "
                "Correct that variable, or unset it."
            )
        return skipped(spec.title, why) + Plan(toolkit_plan(toolkit).changes[len(spec.variables) :])
    if not live:
        return Plan(warnings=(f"On that machine, also source {script}.",))
    if environ.get(preset.script_sets or ""):
        return skipped(spec.title, f"{preset.script_sets} shows that you have sourced it yourself")
    if clash and toolkit.found_by not in spec.variables:
        return skipped(spec.title, f"{script} would clash with the Python package {clash}")
    plan = script_plan(script, environ)
    warnings = [f"{script} may clash with the Python package {clash}."] if clash else []
    path = plan.applied_to(environ).get("PATH", "")
    if spec.program in toolkit.components and not shutil.which(str(spec.program), path=path):
        warnings.append(f"{script} did not put {spec.program} on PATH.")
    return plan + Plan(warnings=tuple(warnings))


def _where_and_how(spec: ToolkitSpec, install: str) -> str:
    names = {
        "{home}": "~",
        "{conda}": "$CONDA_PREFIX",
        "{python}": "$VIRTUAL_ENV",
        "{site}": "site-packages",
    }
    roots = (
        names.get(head, head) + slash + rest
        for head, slash, rest in (r.partition("/") for r in spec.roots)
    )
    places = [f"${name}" for name in spec.variables] + (["PATH"] if spec.program else []) + [*roots]
    return f"- {spec.title} is not in {', '.join(places)}.\n  {install}"
