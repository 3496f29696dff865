"""The `tune.*` tasks that work on logic files alone."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import output
from .command import Stop, command
from .options import argument, option, record, switch
from .words import WrongCall, as_type

if TYPE_CHECKING:
    from hostfit.tuner.plans import Plan
    from hostfit.tuner.tensile import Unit

RATE_HELP = "matrix or vector: the peak for percent. Default: matrix if any kernel uses it."
COMPUTE_UNITS_HELP = "Those of the tuned GPU, such as 60 for an MI50. Default: the target's."
_UNIT_HELP = "gflops or percent: the unit of a file with no speed above 100. Default: percent."


@record
class Writing:
    """Output"""

    plan: bool = switch("Show what would be written, and change nothing.")
    json: bool = switch("Print the result as JSON.")


@record
class MergeOptions(Writing):
    base: Path = argument("A logic file, or a folder of them.")
    increment: Path = argument("The tuning results: a file or a folder.")
    out: Path = argument("The file to write, or a folder for those that gain results.")
    policy: str = option(
        "faster or forced: when a result replaces a row.", "POLICY", default="faster"
    )
    unit: str | None = option(_UNIT_HELP, "UNIT")


@command("tune.merge", MergeOptions)
def merge(options: MergeOptions) -> None:
    """Merge tuning results into logic files. OUT may be BASE itself."""
    from hostfit.tuner import Policy, logic_files

    from .tune_files_view import print_merged

    policy, unit = as_type(Policy, options.policy, "--policy"), _unit(options.unit)
    plan = logic_files.merge(options.base, options.increment, options.out, policy, unit)
    counts = ("added", "improved", "forced", "kept")
    totals = {count: sum(each[count] for each in plan.facts) for count in counts}
    _carry_out(plan, options, print_merged, policy=policy, **totals)


@record
class Rewriting(Writing):
    source: Path = argument("A logic file, or a folder of them.")
    out: Path = argument("The file or folder to write. It may be SOURCE itself.")


@record
class EfficiencyOptions(Rewriting):
    sclk: float | None = option("The GPU's clock during tuning. Required.", "MHZ", short="s")
    target: str | None = option("Whose rates to use. Default: that of each file's GPU.", "NAME")
    rate: str | None = option(RATE_HELP, "RATE")
    compute_units: int | None = option(COMPUTE_UNITS_HELP, "N")
    unit: str | None = option(_UNIT_HELP, "UNIT")


@command("tune.efficiency", EfficiencyOptions)
def efficiency(options: EfficiencyOptions) -> None:
    """Convert the speeds in logic files from GFLOPS to percent of the GPU's peak."""
    from hostfit.tuner import load_target, tensile

    from . import configs
    from .tune_files_view import print_notes

    if options.sclk is None:
        raise WrongCall("--sclk is missing. Give the GPU's clock during tuning, in MHz.")
    rate = options.rate and as_type(tensile.Rate, options.rate, "--rate")
    clocked = tensile.Clocked(options.sclk, rate or None, options.compute_units)

    def hardware_of(schedule: str) -> Any:
        if not options.target and schedule not in configs.available("targets"):
            raise WrongCall(f"no target is named {schedule!r}. Name one with --target.")
        target = load_target(configs.data_file("targets", options.target or schedule))
        if not isinstance(target, tensile.TensileTarget) or schedule not in target.schedules:
            raise WrongCall(f"the target {target.name} is not for files of {schedule!r}")
        return target.hardware

    unit = _unit(options.unit)
    plan = tensile.convert_files(options.source, options.out, clocked, hardware_of, unit)
    _carry_out(plan, options, print_notes)


@command("tune.massage", Rewriting)
def massage(options: Rewriting) -> None:
    """Give each kernel that needs ldc == ldd a twin that does not."""
    from hostfit.tuner import tensile

    from .tune_files_view import print_notes

    _carry_out(tensile.massage_files(options.source, options.out), options, print_notes)


@record
class DiffOptions:
    old: Path = argument("A logic file, or a folder of them.")
    new: Path = argument("The one to compare it with.")
    unit: str | None = option(_UNIT_HELP, "UNIT")
    json: bool = switch("Print the result as JSON.")


@command("tune.diff", DiffOptions)
def diff(options: DiffOptions) -> None:
    """Compare logic files by meaning: their sizes, speeds and kernels."""
    from hostfit.tuner import logic_files

    from .tune_files_view import print_changes

    files = logic_files.diff(options.old, options.new, _unit(options.unit))
    if options.json:
        output.print_json({"files": files})
    else:
        print_changes(files)


@record
class CheckOptions:
    file: tuple[Path, ...] = argument("Logic files, or folders of them.", many=True)
    unit: str | None = option(_UNIT_HELP, "UNIT")
    json: bool = switch("Print the result as JSON.")


@command("tune.check", CheckOptions)
def check(options: CheckOptions) -> None:
    """Read logic files whole, and name each that is cut, foreign or inconsistent."""
    from hostfit.tuner import logic_files

    from .progress import Progress
    from .tune_files_view import print_contents

    files, progress = list[dict[str, Any]](), Progress()
    with progress.showing("check"):
        for source in options.file:
            for facts in logic_files.check(source, _unit(options.unit)):
                files.append(facts)
                progress.update(0, 0, facts["file"].name)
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
    plan: "Plan",
    options: Writing,
    show: Callable[[Sequence[Mapping[str, Any]]], None],
    **more: object,
) -> None:
    if not options.plan:
        plan.write()
    if options.json:
        output.print_json({"files": plan.facts, "written": not options.plan, **more})
    else:
        show(plan.facts)
        if options.plan:
            print("Nothing was written.")
