"""The `tune.*` tasks."""

from pathlib import Path

from .command import command
from .options import argument, option, record, switch
from .tune_files import COMPUTE_UNITS_HELP, RATE_HELP


@record
class ForSearch:
    """For host and cuda"""

    shapes: str | None = option(
        "A list of sizes, a program's log, or a workload's name. Default: transformer.", "FILE"
    )
    budget: float | None = option(
        "Time for the search. Default: 8 for each size, up to 600.", "SECONDS", setting=True
    )
    cluster: str | None = option(
        "A Dask scheduler, or its scheduler file, whose workers search. Default: this machine.",
        "ADDRESS",
    )
    shard: str | None = option("Tune one of N parts of the sizes, from 1. Default: all.", "I/N")
    logic: Path | None = option("Build from this logic file. Default: search.", "FILE")


@record
class ForHost:
    """For the host"""

    threads: int | None = option(
        "The most threads for one tuned call. Default: the usable cores.", "N", setting=True
    )
    cold: bool = switch("Time with the larger operand out of the caches, as a model's weights are.")
    blas: Path | None = option("The program's BLAS library, to beat. Default: numpy's.", "FILE")


@record
class ForCuda:
    """For cuda"""

    tf32: bool = switch("Let cuBLAS round f32 operands to tf32, for its tensor cores.")


@record
class ForGpus:
    """For cuda and Tensile targets"""

    arch: str | None = option(
        "What to compile for, such as gfx90a:xnack-. With sm_90, cuda builds its stored logic and "
        "needs no GPU. Default: the target's.",
        "ARCH",
    )


@record
class ForTensile:
    """For Tensile targets"""

    example: bool = switch("Run as far as massage on a tiny made-up example.")
    rocblas_path: Path | None = option(
        "A rocBLAS checkout. Default: fetch one into WORK/rocblas.", "DIR", short="p"
    )
    rocblas_fork: str | None = option("Whose rocBLAS to fetch. Default: ROCm.", "OWNER", short="f")
    rocblas_url: str | None = option("Any git URL to fetch rocBLAS from. Default: GitHub.", "URL")
    branch: str | None = option("The rocBLAS branch to fetch. Default: develop.", "NAME", short="b")
    commit: str | None = option("A rocBLAS commit to fetch instead.", "ID", short="c")
    tag: str | None = option("A rocBLAS tag to fetch instead.", "NAME", short="t")
    id: str | None = option("A suffix for the fetched rocBLAS's folder.", "TEXT", short="i")
    tensile_path: Path | None = option(
        "A Tensile checkout. Default: fetch the one that rocBLAS pins.", "DIR"
    )
    tensile_url: str | None = option("Any git URL to fetch Tensile from. Default: GitHub.", "URL")
    sclk: float | None = option(
        "The GPU's clock during tuning. Needed to convert GFLOPS to percent.", "MHZ", short="s"
    )
    unit: str | None = option(
        "gflops or percent: the unit of results with no speed above 100. Default: percent.", "UNIT"
    )
    base_unit: str | None = option("The same for rocBLAS's files. Default: percent.", "UNIT")
    rate: str | None = option(RATE_HELP, "RATE")
    compute_units: int | None = option(COMPUTE_UNITS_HELP, "N")
    no_merge: bool = switch("Build the tuning results alone, as they are.", short="n")
    no_massage: bool = switch("Leave out the massage stage.")
    build_rocblas: bool = switch("Also build rocBLAS and rocblas-bench, with its install.sh.")
    install_dependencies: bool = switch("Let install.sh install system packages, with sudo.")
    jobs: int | None = option(
        "Compilers at once. Default: what fits cores and memory.", "N", setting=True
    )
    only_tuned: bool = switch("Create a library of the tuned files alone: quick, but incomplete.")


@record
class LibraryOptions(ForSearch, ForHost, ForCuda, ForGpus, ForTensile):
    target: str = argument("What to tune for: host, cuda, an AMD GPU such as arcturus, or a file.")
    work: Path | None = option("The folder for all that is made. Default: work/TARGET.", "DIR")
    until: str | None = option("The last stage to run. Default: all of them.", "STAGE")
    policy: str | None = option(
        "faster or forced: when a new result replaces a stored one. Default: the target's.",
        "POLICY",
    )
    log_dir: Path | None = option("The folder for each stage's log. Default: WORK/logs.", "DIR")
    plan: bool = switch("Show what would run and why, and change nothing.")
    redo: bool = switch("Run every stage, even those that are up to date.")
    json: bool = switch("Print the result as JSON.")
    given: tuple[str, ...] = ()


@command("tune.library", LibraryOptions)
def library(options: LibraryOptions) -> None:
    """Build a verified GEMM library tuned for a target.

    A stage is skipped if it has finished before and its inputs have the same content.
    """
    from hostfit.tuner import load_target

    from . import configs, output, tune_view
    from .tune_pipeline import pipeline_for

    target = load_target(configs.data_file("targets", options.target))
    pipeline = pipeline_for(target, options)
    if options.plan:
        report = pipeline.plan(redo=options.redo)
    else:
        with tune_view.LiveView() as view:
            report = pipeline.run(redo=options.redo, observer=view)
    if options.json:
        head = {"target": target.name, "work": pipeline.work}
        output.print_json(
            {**head, "stages": report.stages, "problems": report.problems, **report.results}
        )
    elif options.plan:
        tune_view.print_plan(report)
    else:
        tune_view.print_results(report.results)


@record
class ShapesOptions:
    file: str = argument("A list of sizes, a program's log, or a workload's name.")
    out: Path | None = option("Also write the sizes to this CSV file.", "FILE")
    json: bool = switch("Print the result as JSON.")


@command("tune.shapes", ShapesOptions)
def shapes(options: ShapesOptions) -> None:
    """Show the GEMM sizes in a list or a log, with their calls and what was skipped."""
    from hostfit.tuner.workloads import as_csv, read_workload

    from . import configs, output, tune_view

    workload = read_workload(path := configs.data_file("workloads", options.file))
    for text in workload.warnings:
        output.warn(f"{path}: {text}")
    if workload.ignored or path.suffix.lower() != ".csv":
        output.keep_input(path, options.out)
    if options.out:
        output.deliver(as_csv(workload), options.out)
    if options.json:
        found = {"shapes": workload.to_data(), "skipped": [*workload.skipped.values()]}
        output.print_json(found | {"ignored": [*workload.ignored]})
    else:
        tune_view.print_workload(workload)


@record
class ReportOptions:
    target: str = argument(
        "The target that was tuned, or its work folder. Default: host.", default="host"
    )
    work: Path | None = option("The work folder. Default: work/TARGET.", "DIR")
    out: Path | None = option("The page to write. Default: WORK/report.html.", "FILE")
    plan: bool = switch("Show what would be written, and change nothing.")
    json: bool = switch("Print the result as JSON.")


@command("tune.report", ReportOptions)
def report(options: ReportOptions) -> None:
    """Write one self-contained HTML page on what a run of tune.library achieved."""
    from hostfit.tuner.report import report_page

    from . import output, settings

    named = Path(options.target)
    is_a_path = (named / ".hostfit").is_dir() or len(named.parts) > 1
    work = options.work or (named if is_a_path else settings.work(options.target))
    page, path = report_page(work), options.out or work / "report.html"
    if not options.plan:
        output.deliver(page, path)
    if options.json:
        output.print_json({"report": path.absolute()})
    else:
        print(f"{'Would write' if options.plan else 'Report'}: {path}")
