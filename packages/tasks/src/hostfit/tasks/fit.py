"""`fit` and `tune.trace`, the tasks that run a user's program to learn from it."""

from pathlib import Path

from . import output
from .command import Stop, command
from .options import option, record, rest, switch
from .words import need_command


@record
class FitOptions:
    command: tuple[str, ...] = rest("The command to make faster. It runs many times.", "COMMAND")
    name: str = option("The profile to keep the result as.", "NAME", default="default")
    budget: float | None = option(
        "Time for tuning kernels. Default: 8 for each size, up to 180.", "SECONDS"
    )
    metric: str | None = option(
        "Judge by the number that this captures, at its last match. Default: wall time.", "REGEX"
    )
    higher_is_better: bool = switch("The metric is a rate, and not a time.")
    memory: int | None = option(
        "Drop a candidate that takes more. Default: twice the command's own, and 128.", "MIB"
    )
    json: bool = switch("Print the result as JSON.")


@command("fit", FitOptions)
def fit(options: FitOptions) -> None:
    """Make an unchanged program faster, prove it, and keep the result as a profile."""
    from hostfit import envinit, hwinfo
    from hostfit.tuner import fit
    from hostfit.tuner.fit import keeping

    from . import configs, fit_view, settings, tune_view

    need_command("fit", options.command)
    profiles, machine, name = configs.fit_profiles(), hwinfo.probe(), options.name
    profiles.place(name)
    if fault := settings.unwritable_folder():
        raise Stop(f"fit: {fault}")
    asked = fit.FitOptions(
        options.command, options.budget, options.metric, options.higher_is_better, options.memory
    )
    presets = [configs.preset(each) for each in configs.available("presets")]
    environ, cache = envinit.undo(envinit.own_environ()).after, settings.cache_folder()
    with tune_view.LiveView() as view:
        if name in profiles.names():
            old_name = profiles.next_old_name(name)
            view.notice(f"This will replace the profile {name}. That one is kept as {old_name}.")
        fitting = fit.Fitting(asked, machine, presets, environ, view)
        with fitting.run(cache / "fit" / machine.fingerprint / name, cache / "tracer") as found:
            keeping.keep(found, profiles, name, machine, options.command)
    facts = keeping.facts_of(profiles, name, machine)
    (output.print_json if options.json else fit_view.print_fit)(facts)


@record
class TraceOptions:
    command: tuple[str, ...] = rest("The command. Its output goes to standard error.", "COMMAND")
    out: Path | None = option("The workload to write. Default: work/trace.csv.", "FILE")
    json: bool = switch("Print the result as JSON.")


@command("tune.trace", TraceOptions)
def trace(options: TraceOptions) -> None:
    """Run a command once, and record its GEMM and GEMV calls as a workload."""
    from hostfit import envinit
    from hostfit.tuner.fit import trace_command

    from . import fit_view, settings

    need_command("tune.trace", options.command)
    cache, path = settings.cache_folder() / "tracer", options.out or settings.work("trace.csv")
    traced, status = trace_command(options.command, envinit.own_environ(), cache)
    if traced.rows:
        output.deliver(traced.as_csv(), path)
    if options.json:
        skipped = [{"reason": "too many different sizes", "count": traced.lost}] * bool(traced.lost)
        shapes, written = [row.to_data() for row in traced.rows], traced.rows and path.absolute()
        output.print_json({"shapes": shapes, "skipped": skipped, "workload": written or None})
    else:
        fit_view.print_trace(traced, path)
    if status:
        raise Stop(f"tune.trace: the command ended with status {status}")
