"""What a user can ask of an environment."""

from hostfit.datafiles.options import option, record, switch


@record
class EnvOptions:
    TITLE = "What to set up"

    gomp: bool = switch("Leave Intel's OpenMP out, even if it is installed.", short="o")
    jemalloc: bool = switch("Use jemalloc.", short="j")
    tcmalloc: bool = switch("Use tcmalloc.", short="t")
    disable_allocator: bool = switch("Use the system's allocator, as it comes.", short="c")
    allocator: str | None = option(
        "glibc, jemalloc, tcmalloc, mimalloc or your own. Default: the system's, as it comes.",
        "NAME",
    )
    gpu: bool = switch("Set up the GPU toolkits too.", short="g")
    vendor: str | None = option(
        "Only this toolkit, such as cuda or nvidia. It implies --gpu.", "NAME"
    )
    workers: int = option(
        "Processes that share the cores, if they are not a launcher's ranks.", "N", default=1
    )
    threads: int | None = option("Threads for each. Default: its share of the usable cores.", "N")
    pin: bool = switch("Pin one worker to its share of the cores.")
    worker: int | None = option("Which one, from 0. Default: the launcher's local rank.", "N")
    profile: str | None = option("Apply what `fit` found, in place of the defaults.", "NAME")
    partial: bool = switch("Apply the parts of the profile that fit this machine, and go on.")
    preset: tuple[str, ...] = option("Another preset to apply.", "NAME", default=())
    flags: tuple[str, ...] = option("A named set of flags, such as debug.", "NAME", default=())
    force: bool = switch("Replace the values that you have set yourself.")
    given: tuple[str, ...] = ()


@record
class CommandOptions(EnvOptions):
    """For one command, which can be pinned as a shell cannot."""

    numa: bool = switch("Pin, and take memory only from the worker's own NUMA nodes.")
