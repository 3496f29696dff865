"""Turns the options of `env.init` and `env.run` into envinit's choices, with the data they name."""

from collections.abc import Mapping
from pathlib import Path

from hostfit import envinit, flags, hwinfo
from hostfit.envinit import Action, Change, Plan, Role, Shell

from . import configs
from .env import Settings, typed_line
from .words import WrongCall

_SWITCHES = {"jemalloc": "jemalloc", "tcmalloc": "tcmalloc", "disable_allocator": None}


def plan_for(
    options: Settings,
    environ: Mapping[str, str],
    snapshot: Path | None,
    *,
    numa: bool | None = None,
    is_static: bool = False,
) -> Plan:
    """`numa` is None for a shell, and `is_static` is for one that meets the plan later."""
    for name in ("workers", "threads"):
        if (count := getattr(options, name)) is not None and count < 1:
            raise WrongCall(f"--{name} must be positive, and {count} is not")
    if options.worker is not None and not (options.pin or numa):
        raise WrongCall("--worker says whose cores to pin to, so it needs --pin")
    if options.partial and not options.profile:
        raise WrongCall("--partial is about the parts of a profile, so it needs --profile")
    presets = [configs.preset(name) for name in dict.fromkeys(options.preset)]
    if toolkit := next((each for each in presets if each.role is Role.TOOLKIT), None):
        raise WrongCall(f"{toolkit.name} is a toolkit. Ask for it with --vendor {toolkit.name}.")
    presets += [each for each in _allocator(options, presets) if each not in presets]
    wants_openmp = not options.gomp and all(each.role is not Role.OPENMP for each in presets)
    wants_openmp &= not options.profile
    specs = _toolkits(options)
    is_preloading = presets and environ.get("LD_PRELOAD")
    known = configs.available("presets") if specs or is_preloading else {}
    choices = envinit.Choices(
        presets=presets,
        if_present=[configs.preset("intel-openmp")] if wants_openmp else [],
        other_allocators=[p for p in map(configs.preset, known) if p.role is Role.ALLOCATOR],
        toolkits=specs,
        toolkit_presets={
            spec.name: configs.preset(spec.name) for spec in specs if spec.name in known
        },
        workers=options.workers,
        worker=options.worker,
        threads=options.threads,
        pin=options.pin,
        numa=bool(numa),
        for_command=numa is not None,
        force=options.force,
        with_defaults=not options.profile,
    )
    machine = hwinfo.probe(snapshot, environ=None if snapshot else environ)
    if is_static:  # this shell's own values will not be there
        environ = {n: v for n, v in environ.items() if not n.endswith(("_NUM_THREADS", "PRELOAD"))}
    try:
        plan = envinit.make_plan(machine, choices, environ)
    except envinit.NoToolkit as error:
        line = Shell.SH.command(_without_gpu(typed_line()) + ["--", "COMMAND"] * (numa is not None))
        raise envinit.NoToolkit(f"{error}\nFor the CPU settings alone: {line}") from error
    if options.gomp:
        plan += Plan((Change(Action.SKIP, "intel-openmp", "", "left out by --gomp"),))
    sets = _named_sets(options)
    if options.profile:
        overruled = _overruled(options, presets)
        sets += configs.fit_profiles().plan(
            options.profile, machine, overruled, partial=options.partial, environ=environ
        )
    return plan + (sets.forced() if options.force else sets)


def _allocator(options: Settings, presets: list[envinit.Preset]) -> list[envinit.Preset]:
    """Of -j, -t, -c and --allocator, the last one counts."""
    typed = [name for name in options.given if name in (*_SWITCHES, "allocator")]
    if not typed and (options.profile or any(each.role is Role.ALLOCATOR for each in presets)):
        return []
    name = _SWITCHES.get(typed[-1] if typed else "", options.allocator)
    if name in (None, "system"):
        return []
    preset = configs.preset(str(name))
    if preset.role is not Role.ALLOCATOR:
        raise WrongCall(f"{name} is a preset, but not an allocator. Give it to --preset.")
    return [preset]


def _overruled(options: Settings, presets: list[envinit.Preset]) -> set[Role]:
    chosen = {
        Role.ALLOCATOR: not {*_SWITCHES, "allocator"}.isdisjoint(options.given),
        Role.OPENMP: options.gomp,
        Role.THREADS: options.threads or options.workers > 1,
    }
    return {*filter(chosen.get, chosen), *(each.role for each in presets)} - {Role.OTHER}


def _toolkits(options: Settings) -> "list[hwinfo.ToolkitSpec]":
    specs = configs.toolkits() if options.gpu or options.vendor else []
    if not options.vendor:
        return specs
    names = {name: spec for spec in specs for name in (spec.vendor, spec.name) if name}
    if options.vendor.lower() not in names:
        hint = flags.suggestion(options.vendor, names)
        raise WrongCall(f"there is no vendor {options.vendor!r}. {hint}")
    return [names[options.vendor.lower()]]


def _without_gpu(words: list[str]) -> list[str]:
    kept = []
    for before, word in zip(["", *words], words, strict=False):
        is_short = word.startswith("-") and word[1:].isalpha()
        word = word.replace("g", "") if is_short else word
        if before != "--vendor" and word.partition("=")[0] not in ("--gpu", "--vendor", "-"):
            kept.append(word)
    return kept


def _named_sets(options: Settings) -> Plan:
    changes = {}
    for named in configs.named_sets(options.flags):
        for catalog, values in named.flags.items():
            reason = f"the set {named.name}"
            resolved = flags.resolve(configs.catalog(catalog), environ={}, presets={reason: values})
            if resolved.errors:
                raise flags.FlagsError(resolved.errors)
            for name in values:
                for variable, text in flags.as_variables(resolved, [name]).items():
                    # A program ignores the variable of such a flag, and flags.check would object.
                    why = f"{catalog} takes it only as the argument --{name}={text}"
                    change = Change(Action.DEFAULT, variable, text, reason)
                    is_read = resolved.flags[name].env
                    changes[variable] = (
                        change if is_read else Change(Action.SKIP, variable, "", why)
                    )
    unmet = (
        f"{c.name} is not set: {c.reason}." for c in changes.values() if c.action is Action.SKIP
    )
    return Plan(tuple(changes.values()), tuple(unmet))
