"""The `tune.*` tasks that work on logic files alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hostfit.datafiles import WrongCall
from hostfit.datafiles.options import argument, as_type, fill, option, record

from .. import configs, output
from ..cli.command import Stop, command
from .shared import Previewing, Reporting

if TYPE_CHECKING:
    from hostfit.tuner.pipeline.logic_changes import PendingWrites
    from hostfit.tuner.tensile import Unit

_unit_option = partial(
    option,
    "gflops or percent: the unit of a file with no speed above 100. Default: percent.",
    "UNIT",
)


@record
class MergeOptions(Previewing):
    base: Path = argument("A logic file, or a folder of them.")
    increment: Path = argument("The tuning results: a file or a folder.")
    out: Path = argument("The file to write, or a folder for those that gain results.")
    policy: str = option(
        "faster or forced: when a result replaces a row.", "POLICY", default="faster"
    )
    unit: str | None = _unit_option()
    target: str | None = option(
        "A product such as MI300X. Each result then joins the file that it reads first.", "NAME"
    )


@command("tune.merge", MergeOptions)
def merge(options: MergeOptions) -> None:
    """Merge tuning results into logic files. OUT may be BASE itself."""
    from hostfit.tuner import Policy, logic_files
    from hostfit.tuner.tensile.target import tensile_target

    from ..views.tune_files import print_merged

    policy, unit = as_type(Policy, options.policy, "--policy"), _unit(options.unit)
    chip = tensile_target(options.target, configs.data()).chip if options.target else None
    plan = logic_files.merge(options.base, options.increment, options.out, policy, unit, chip)
    counts = ("added", "improved", "forced", "kept")
    totals = {count: sum(each[count] for each in plan.facts) for count in counts}
    _carry_out(plan, options, print_merged, policy=policy, warnings=plan.warnings, **totals)


@record
class Rewriting(Previewing):
    source: Path = argument("A logic file, or a folder of them.")
    out: Path = argument("The file or folder to write. It may be SOURCE itself.")


@record
class EfficiencyOptions(Rewriting):
    target: str | None = option("Whose rates to use. Default: that of each file's GPU.", "NAME")
    unit: str | None = _unit_option()


@command("tune.efficiency", EfficiencyOptions, job="tuner.tensile.logic.options.ClockOptions")
def efficiency(options: EfficiencyOptions, **given: Any) -> None:
    """Convert the speeds in logic files from GFLOPS to percent of the GPU's peak."""
    from hostfit.tuner import tensile
    from hostfit.tuner.tensile.logic.options import ClockOptions
    from hostfit.tuner.tensile.target import hardware_for

    from ..views.tune_files import print_notes

    if (clock := fill(ClockOptions, given, {})).sclk is None:
        raise WrongCall("--sclk is missing. Give the GPU's clock during tuning, in MHz.")
    clocked, unit = (
        tensile.Clocked(clock.sclk, clock.rate, clock.compute_units),
        _unit(options.unit),
    )
    hardware_of = partial(hardware_for, name=options.target, data=configs.data())
    plan = tensile.convert_files(options.source, options.out, clocked, hardware_of, unit)
    _carry_out(plan, options, print_notes)


@command("tune.massage", Rewriting)
def massage(options: Rewriting) -> None:
    """Give each kernel that needs ldc == ldd a twin that does not."""
    from hostfit.tuner import tensile

    from ..views.tune_files import print_notes

    _carry_out(tensile.massage_files(options.source, options.out), options, print_notes)


@record
class DiffOptions(Reporting):
    old: Path = argument("A logic file, or a folder of them.")
    new: Path = argument("The one to compare it with.")
    unit: str | None = _unit_option()


@command("tune.diff", DiffOptions)
def diff(options: DiffOptions) -> None:
    """Compare logic files by meaning: their sizes, speeds and kernels."""
    from hostfit.tuner import logic_files

    from ..views.tune_files import print_changes

    files = logic_files.diff(options.old, options.new, _unit(options.unit))
    if options.json:
        output.print_json({"files": files})
    else:
        print_changes(files)


@record
class CheckOptions(Reporting):
    file: tuple[Path, ...] = argument("Logic files, or folders of them.", many=True)
    unit: str | None = _unit_option()


@command("tune.check", CheckOptions)
def check(options: CheckOptions) -> None:
    """Read logic files whole, and name each that is cut, foreign or inconsistent."""
    from hostfit.tuner import logic_files

    from ..views.progress import Progress
    from ..views.tune_files import print_contents

    files = list[dict[str, Any]]()
    with Progress() as live:
        live.started("check")
        for source in options.file:
            for facts in logic_files.check(source, _unit(options.unit)):
                files.append(facts)
                live.progress(0, 0, facts["file"].name)
    if options.json:
        output.print_json({"files": files})
    else:
        print_contents([each for each in files if not each["fault"]])
    if faults := [output.printable(each["fault"]) for each in files if each["fault"]]:
        raise Stop("\n".join([*faults, f"tune.check: {len(faults)} of {len(files)} files failed"]))


def _unit(text: str | None) -> "Unit | None":
    from hostfit.tuner.tensile import Unit

    return None if text is None else as_type(Unit, text, "--unit")


def _carry_out(
    plan: "PendingWrites",
    options: Previewing,
    show: Callable[[Sequence[Mapping[str, Any]]], None],
    **more: object,
) -> None:
    for text in plan.warnings:
        output.warn(text)
    if not options.plan:
        plan.write()
    if options.json:
        output.print_json({"files": plan.facts, "written": not options.plan, **more})
    else:
        show(plan.facts)
        if options.plan:
            print("Nothing was written.")
