"""The `profile.*` tasks, on what `fit` keeps."""

from pathlib import Path

from hostfit.datafiles import SettingsError
from hostfit.datafiles.options import argument, option, record, switch

from .. import configs, output, settings
from ..cli.command import Stop, command
from .shared import Reporting


@command("profile.list", Reporting)
def list_(options: Reporting) -> None:
    """List the profiles that fit has kept."""
    from hostfit import hwinfo
    from hostfit.envinit import EnvError
    from hostfit.fit.keeping.stored import facts_of
    from hostfit.tuner import TunerError

    from ..views import fit as view

    found, profiles, machine = [], configs.fit_profiles(), hwinfo.probe()
    for name in profiles.names():
        try:
            found.append(facts_of(profiles, name, machine))
        except (EnvError, SettingsError, TunerError) as error:
            output.warn(str(error))
    if options.json:
        output.print_json({"profiles": found})
    else:
        view.print_profiles(found)


@record
class ShowOptions(Reporting):
    name: str = argument("The profile's name, or its folder.")


@command("profile.show", ShowOptions)
def show(options: ShowOptions) -> None:
    """Show what a profile changes, and what that gained."""
    from hostfit import hwinfo
    from hostfit.fit.keeping.stored import facts_of

    from ..views import fit as view

    facts = facts_of(configs.fit_profiles(), options.name, hwinfo.probe())
    (output.print_json if options.json else view.print_fit)(facts)


@record
class CheckOptions(Reporting):
    name: str = argument("The profile's name, or its folder.")
    input: Path | None = option("The command's standard input. Default: that of the fit.", "FILE")
    allow_busy: bool = switch("Use timings although other programs took the CPU.")


@command("profile.check", CheckOptions)
def check(options: CheckOptions) -> None:
    """Measure a profile again, and fail if it no longer gains or changes the answer."""
    from hostfit.fit.keeping.checking import check_profile

    from ..views import fit as view
    from ..views.tune import LiveView

    with LiveView() as live:
        facts = check_profile(
            configs.fit_profiles(),
            options.name,
            settings.cache_folder(),
            live,
            options.input,
            allow_busy=options.allow_busy,
        )
    (output.print_json if options.json else view.print_check)(facts)
    if facts["verdict"] not in ("gains", "default"):
        raise Stop


@record
class CountsOptions(Reporting):
    file: Path = argument("The path that HOSTFIT_GEMM_REPORT names for the program.")


@command("profile.counts", CountsOptions)
def counts(options: CountsOptions) -> None:
    """Show how many calls a profile has served, in a program that runs or has ended."""
    from hostfit.tuner.doors.counts import read_counts

    found = read_counts(options.file)
    if options.json:
        output.print_json(found)
    else:
        rows = [(name, str(n["served"]), str(n["forwarded"])) for name, n in found.items()]
        output.print_table([("part", "served", "forwarded"), *rows], "<>>")


@record
class RemoveOptions:
    name: str = argument("The profile's name.")
    plan: bool = switch("Show what would be removed, and change nothing.")


@command("profile.remove", RemoveOptions)
def remove(options: RemoveOptions) -> None:
    """Remove a profile."""
    profiles = configs.fit_profiles()
    folder = profiles.find(options.name)
    if not options.plan:
        profiles.remove(options.name)
    print("Would remove" if options.plan else "Removed", folder)
    if not options.plan and folder.exists():
        output.warn(f"{folder} still has the files that you added or edited.")


@record
class ExportOptions:
    name: str = argument("The profile's name.")
    out: Path = argument("The folder to write into. Its other files stay.")
    plan: bool = switch("Show what would be written, and change nothing.")


@command("profile.export", ExportOptions)
def export(options: ExportOptions) -> None:
    """Write what applying a profile needs to a folder that works without hostfit."""
    from hostfit.envinit import Shell

    profiles = configs.fit_profiles()
    names = profiles.export(options.name, options.out, plan_only=options.plan, warn=output.warn)
    folder = profiles.find(options.name)
    if not profiles.read(options.name).parts:
        output.warn("This profile keeps the default, so its `run` changes nothing.")
    if options.plan:
        print(f"Would copy {folder} to {options.out}: {output.printable(', '.join(names))}")
    else:
        print(f"To use it: {Shell.SH.quote(str(options.out.absolute() / 'run'))} COMMAND")
