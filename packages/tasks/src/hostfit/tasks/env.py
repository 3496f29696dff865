"""The `env.*` tasks."""

import enum
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import output
from .command import command, split_command_line, typed_program
from .options import option, record, rest, switch
from .words import as_type, need_command

if TYPE_CHECKING:
    from hostfit.envinit import Shell, Transition

SHELL_HELP = "bash, zsh, sh or fish. Default: the one that runs this."


@record
class Settings:
    """What to set up"""

    gomp: bool = switch("Leave Intel's OpenMP out, even if it is installed.", short="o")
    jemalloc: bool = switch("Use jemalloc.", short="j")
    tcmalloc: bool = switch("Use tcmalloc.", short="t")
    disable_allocator: bool = switch("Use the system's allocator, as it comes.", short="c")
    allocator: str | None = option(
        "glibc, jemalloc, tcmalloc, mimalloc or your own. Default: the system's, as it comes.",
        "NAME",
        setting=True,
    )
    gpu: bool = switch("Set up the GPU toolkits too.", short="g")
    vendor: str | None = option(
        "Only this toolkit, such as cuda or nvidia. It implies --gpu.", "NAME"
    )
    workers: int = option("Processes that share the cores.", "N", default=1, setting=True)
    threads: int | None = option("Threads for each. Default: its share of the usable cores.", "N")
    pin: bool = switch("Pin one worker to its share of the cores.")
    worker: int | None = option("Which one, from 0. Default: the launcher's local rank.", "N")
    profile: str | None = option("Apply what `fit` found, in place of the defaults.", "NAME")
    partial: bool = switch("Apply the parts of the profile that fit this machine, and go on.")
    preset: tuple[str, ...] = option("Another preset to apply.", "NAME", default=())
    flags: tuple[str, ...] = option("A named set of flags, such as debug.", "NAME", default=())
    force: bool = switch("Replace the values that you have set yourself.")
    debug: bool = switch("Show the variables and the plan, and apply nothing.", short="d")
    explain: bool = switch("Also show the plan, on standard error.")
    given: tuple[str, ...] = ()


class Format(enum.Enum):
    SHELL = "shell"
    SCRIPT = "script"
    DOCKER = "docker"
    SYSTEMD = "systemd"
    JSON = "json"


@record
class InitOptions(Settings):
    shell: str | None = option(SHELL_HELP, "SHELL", setting=True)
    format: Format | None = option(
        "shell, for this shell now; script, to source later; docker or systemd, an env file; or "
        "json. Default: shell, or script with --out.",
        "FORMAT",
    )
    out: Path | None = option("A file to write. Default: standard output.", "FILE")
    snapshot: Path | None = option("Plan for another machine. Default: this one.", "PATH")
    plan: bool = switch("The same as --debug.")
    json: bool = switch("The same as --format json.")


@command("env.init", InitOptions, evaluated=True)
def init(options: InitOptions) -> None:
    """Set up threads, OpenMP, an allocator and GPU toolkits for this shell.

    At a terminal it shows the plan. Piped, it prints shell code: eval "$(invoke env.init)"
    """
    from hostfit import envinit

    from . import env_plan, env_view

    shell = shell_of(options.shell)
    form = Format.JSON if options.json else options.format
    form = form or (Format.SCRIPT if options.out or options.snapshot else Format.SHELL)
    # A script and another machine meet an environment of their own.
    environ = {} if options.snapshot else envinit.own_environ()
    own = envinit.undo(environ).after
    plan = env_plan.plan_for(options, own, options.snapshot, is_static=form is Format.SCRIPT)
    transition = envinit.apply(plan, environ)
    env_view.print_warnings(plan)
    if options.debug or options.plan:
        output.print_aside(env_view.describe(transition, with_values=True))
    elif form is Format.SHELL:
        _deliver(transition, shell, options.explain, options.out)
    elif form is Format.JSON:
        output.deliver(output.as_json(env_view.as_report(transition, plan)), options.out)
    elif form is Format.SCRIPT:
        output.deliver(shell.script(plan), options.out)
    else:
        write = envinit.docker_file if form is Format.DOCKER else envinit.systemd_file
        output.deliver(write(plan, own), options.out)


@record
class RunOptions(Settings):
    command: tuple[str, ...] = rest("The command to run.", "COMMAND")
    numa: bool = switch("Pin, and take memory only from the worker's own NUMA nodes.")


@command("env.run", RunOptions)
def run(options: RunOptions) -> None:
    """Run one command under the environment that env.init would set up."""
    from hostfit import envinit

    from . import env_plan, env_view

    if not options.debug:
        need_command("env.run", options.command)
    environ = envinit.own_environ()
    plan = env_plan.plan_for(options, envinit.undo(environ).after, None, numa=options.numa)
    transition = envinit.apply(plan, environ)
    env_view.print_warnings(plan)
    if options.debug or options.explain:
        text = env_view.describe(transition, with_values=options.debug, plan=plan)
        print(text, file=sys.stdout if options.debug else sys.stderr)
    if not options.debug:
        envinit.launch(options.command, plan, transition.after)


@record
class UndoOptions:
    shell: str | None = option(SHELL_HELP, "SHELL", setting=True)
    explain: bool = switch("Also show what is taken back, on standard error.")
    json: bool = switch("Print that as JSON, in place of shell code.")


@command("env.undo", UndoOptions, evaluated=True)
def undo(options: UndoOptions) -> None:
    """Take back what env.init changed, and keep your later edits."""
    from hostfit import envinit

    from . import env_view

    transition = envinit.undo(envinit.own_environ())
    if options.json:
        output.print_json(env_view.as_report(transition, envinit.Plan()))
    else:
        _deliver(transition, shell_of(options.shell), options.explain)


@record
class HookOptions:
    shell: str | None = option(SHELL_HELP, "SHELL", setting=True)


@command("env.hook", HookOptions, evaluated=True)
def hook(options: HookOptions) -> None:
    """Print the shell functions hostfit_init and hostfit_undo, which apply directly."""
    shell = shell_of(options.shell)
    # Without the working folder on its path, where a user's yaml.py would be taken for PyYAML.
    code = "import sys; sys.path[:] = filter(None, sys.path); "
    code += "from hostfit.tasks.program import main; main()"
    functions = "".join(
        shell.function(
            f"hostfit_{verb}",
            [sys.executable, "-c", code, f"env.{verb}", "--shell", shell.value, "--explain"],
        )
        for verb in ("init", "undo")
    )
    output.deliver(functions, None)
    if sys.stdout.isatty():
        print(f"\nTo define them: {shell.evaluating(typed_line())}")


def shell_of(name: str | None) -> "Shell":
    from hostfit.envinit import Shell

    shell: Shell = as_type(Shell, os.path.basename(name), "--shell") if name else Shell.of_parent()
    return shell


def typed_line() -> list[str]:
    """Return this command as the user would type it again."""
    return [*typed_program(), *split_command_line()[0]]


def _deliver(
    transition: "Transition", shell: "Shell", explain: bool, out: Path | None = None
) -> None:
    from . import env_view

    if sys.stdout.isatty() and not out:
        print(env_view.describe(transition))
        if transition.differences:
            print(f"\nNothing has changed yet. To apply this:\n{shell.evaluating(typed_line())}")
        return
    if explain:
        print(env_view.describe(transition), file=sys.stderr)
    output.deliver(shell.code(transition), out)
