"""The options of every target, and those that several backends have."""

from functools import partial
from pathlib import Path

from hostfit.datafiles.options import argument, option, record, switch

policy_option = partial(
    option,
    "faster or forced: when a new result replaces a stored one. Default: the target's.",
    "POLICY",
)
shapes_option = partial(
    option,
    "A list of sizes, a program's log, or a workload's name. Default: transformer for host, and "
    "llm-decode-bf16 for cuda. Without it, an AMD target builds the results in WORK/make.",
    "FILE",
)
arch_option = partial(
    option,
    "What to compile for, such as gfx90a:xnack-. With sm_90, cuda builds its stored logic and "
    "needs no GPU. Default: the target's.",
    "ARCH",
)


@record
class LibraryOptions:
    target: str = argument("What to tune for: host, cuda, an AMD GPU such as arcturus, or a file.")
    work: Path | None = option("The folder for all that is made. Default: work/TARGET.", "DIR")
    until: str | None = option("The last stage to run. Default: all of them.", "STAGE")
    log_dir: Path | None = option("The folder for each stage's log. Default: WORK/logs.", "DIR")
    plan: bool = switch("Show what would run and why, and change nothing.")
    redo: bool = switch("Run every stage, even those that are up to date.")
