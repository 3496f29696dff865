"""The `profile.*` tasks, on what `fit` keeps."""

from pathlib import Path

from hostfit.datafiles.options import argument, option, record, switch

from .. import output
from ..cli.command import Stop, command
from .shared import Reporting


@command("profile.list", Reporting)
def list_(options: Reporting) -> None:
    """List the profiles that fit has kept."""
    from hostfit import hwinfo
    from hostfit.datafiles import SettingsError
    from hostfit.envinit import EnvError
    from hostfit.fit.keeping import facts_of
    from hostfit.tuner import TunerError

    from .. import configs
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
    from hostfit.fit.keeping import facts_of

    from .. import configs
    from ..views import fit as view

    facts = facts_of(configs.fit_profiles(), options.name, hwinfo.probe())
    (output.print_json if options.json else view.print_fit)(facts)


@record
class CheckOptions(Reporting):
    name: str = argument("The profile's name, or its folder.")
    input: Path | None = option("The command's standard input. Default: that of the fit.", "FILE")


@command("profile.check", CheckOptions)
def check(options: CheckOptions) -> None:
    """Measure a profile again, and fail if it no longer gains or changes the answer."""
    from hostfit.fit.checking import check_profile

    from .. import configs
    from ..views import fit as view
    from ..views.tune import LiveView

    with LiveView() as live:
        facts = check_profile(configs.fit_profiles(), options.name, live, options.input)
    (output.print_json if options.json else view.print_check)(facts)
    if facts["verdict"] not in ("gains", "default"):
        raise Stop


@record
class RemoveOptions:
    name: str = argument("The profile's name.")
    plan: bool = switch("Show what would be removed, and change nothing.")


@command("profile.remove", RemoveOptions)
def remove(options: RemoveOptions) -> None:
    """Remove a profile."""
    from .. import configs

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
    """Copy a profile to a folder that works without hostfit, as in a container."""
    from hostfit.envinit import Shell

    from .. import configs

    profiles = configs.fit_profiles()
    names = profiles.export(options.name, options.out, plan_only=options.plan)
    folder = profiles.find(options.name)
    if renewal := profiles.renewal(options.name):
        output.warn(renewal)
    if not profiles.read(options.name).parts:
        output.warn("This profile keeps the default, so its `run` changes nothing.")
    if options.plan:
        print(f"Would copy {folder} to {options.out}: {output.printable(', '.join(names))}")
    else:
        print(f"To use it: {Shell.SH.quote(str(options.out.absolute() / 'run'))} COMMAND")
