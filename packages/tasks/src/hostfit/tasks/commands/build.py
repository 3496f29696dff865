"""The `build.*` tasks."""

from typing import Any

from hostfit.datafiles import counted
from hostfit.datafiles.options import record, switch

from .. import jobs, output
from ..cli.command import Stop, command
from .shared import Reporting

_JOB = "buildcfg.job_options."


@record
class ListOptions(Reporting):
    all: bool = switch("Also list the options of vendored libraries.")


@command("build.options", ListOptions, job=_JOB + "ProjectOptions")
def options(options: ListOptions, **given: Any) -> None:
    """List a CMake project's options, with their defaults and conditions."""
    from hostfit.buildcfg.job_options import ProjectOptions

    from ..views import build as view

    with view.LiveView() as live:
        configuration = jobs.build_job("build.options", ProjectOptions, given, live).check()
    if not configuration.is_complete or configuration.problems:
        output.warn("Some options may be unseen, as something is missing. See build.check.")
    own = [each for each in configuration.options.values() if not each.vendored]
    vendored = [each for each in configuration.options.values() if each.vendored]
    if options.json:
        output.print_json(
            {"options": own, "vendored_options": vendored, "problems": configuration.problems}
        )
    else:
        view.print_options(own, vendored, options.all)


@command("build.check", Reporting, job=_JOB + "CheckOptions")
def check(options: Reporting, **given: Any) -> None:
    """Name all that a build would lack, each with its remedy."""
    from hostfit.buildcfg.job_options import CheckOptions

    from ..views import build as view

    with view.LiveView() as live:
        job = jobs.build_job("build.check", CheckOptions, given, live)
        configuration = job.check()
    if options.json:
        output.print_json(job.report)
    else:
        lines = [*map(str, configuration.problems)]
        print("\n".join(lines) or f"Nothing is missing for {configuration.backend}.")
    if configuration.problems:
        raise Stop(f"build.check: {counted(len(configuration.problems), 'problem')}")


@command("build.configure", Reporting, job=_JOB + "ConfigureOptions")
def configure(options: Reporting, **given: Any) -> None:
    """Check, write a preset, and configure a build folder for this configuration."""
    from hostfit.buildcfg.job_options import ConfigureOptions

    _carry_out("build.configure", ConfigureOptions, given, options)


@command("build.run", Reporting, job=_JOB + "RunOptions")
def run(options: Reporting, **given: Any) -> None:
    """Check, configure, build and test a CMake project for this machine."""
    from hostfit.buildcfg.job_options import RunOptions

    _carry_out("build.run", RunOptions, given, options)


def _carry_out(task: str, kind: type[Any], given: dict[str, Any], options: Reporting) -> None:
    from ..views import build as view

    job = jobs.build_job(task, kind, given, live := view.LiveView())
    try:
        with live:
            job.carry_out(None if options.json else live.show)
    finally:
        if options.json and "build_dir" in job.report:
            output.print_json(job.report)
    if not options.json:
        view.print_outcome(job.report)
    job.require_passed_tests()
