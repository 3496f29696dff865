"""The `hw.*` tasks."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from hostfit.datafiles import WrongCall, suggestion
from hostfit.datafiles.options import argument, option, record, switch

from .. import configs, output
from ..cli.command import Stop, command
from .shared import Reporting, snapshot_option


@record
class InfoOptions(Reporting):
    snapshot: Path | None = snapshot_option()
    my_masks: bool = switch("Apply this shell's CUDA_VISIBLE_DEVICES and the like to the snapshot.")
    compiler: str = option("Whose flags to give, such as clang@15.", "NAME", default="gcc")
    tree: bool = switch("Draw the sockets, nodes, caches and cores.")


@command("hw.info", InfoOptions)
def info(options: InfoOptions) -> None:
    """Describe what this process can really use."""
    from hostfit import hwinfo

    from ..views import hw as view

    machine = hwinfo.probe(options.snapshot, environ=os.environ if options.my_masks else None)
    facts = hwinfo.summarise(machine, configs.toolkits())
    compiler, _, version = options.compiler.partition("@")
    with _with_suggestion():
        facts["compiler_flags"] = machine.compiler_flags(compiler, version or None)
    if options.json:
        output.print_json(facts)
    elif options.tree:
        view.print_tree(machine)
    else:
        view.print_facts(facts, options.compiler)


@record
class HasOptions:
    isa: str = argument("A set such as avx512_core, x86-64-v3 or bf16, or a kernel flag.")
    snapshot: Path | None = snapshot_option()
    request: bool = switch("First ask the kernel for AMX, as a program that uses it must.")
    json: bool = switch("Also print the answer as JSON.")


@command("hw.has", HasOptions)
def has(options: HasOptions) -> None:
    """Exit with 0 if an instruction set will run, and with 1 if not."""
    from hostfit import hwinfo

    if options.request and not options.snapshot:
        hwinfo.request_amx()
    machine = hwinfo.probe(options.snapshot)
    with _with_suggestion():
        missing = machine.missing_flags(options.isa)
    on_request = machine.processor.flags_on_request.issuperset(missing)
    if options.request and options.snapshot and on_request:
        missing = []
    if options.json:
        output.print_json({"isa": options.isa, "usable": not missing, "missing": missing})
    if missing:
        cause = f"it lacks {', '.join(missing)}"
        if not machine.processor.flags:
            cause = "the processor's flags are unknown"
        elif on_request:
            cause = "a process must first ask the kernel for it, as --request does"
        raise Stop(f"{options.isa} is not usable: {cause}.")


@record
class SnapshotOptions(Reporting):
    out: Path = argument("A folder, or an archive if it ends in .tar.gz, .tar.xz or .tar.")
    snapshot: Path | None = option("Another capture to save again. Default: this machine.", "PATH")
    plan: bool = switch("List the files, and write nothing.")


@command("hw.snapshot", SnapshotOptions)
def snapshot(options: SnapshotOptions) -> None:
    """Save what the probe reads, without serial numbers or host names."""
    from hostfit import hwinfo

    capture = hwinfo.capture(configs.toolkits(), options.snapshot)
    if options.plan:
        capture.check(options.out)
    elif backup := capture.write(options.out):
        output.warn(f"{options.out} was saved by an earlier hostfit. It is kept as {backup.name}.")
    files = sorted([*capture.texts, *capture.links])
    if options.json:
        output.print_json({"path": options.out, "fingerprint": capture.fingerprint, "files": files})
    elif options.plan:
        print(*files, sep="\n")
    else:
        print(f"Saved {len(files)} files in {options.out}. Replay them with --snapshot.")


@contextlib.contextmanager
def _with_suggestion() -> Iterator[None]:
    from hostfit.hwinfo import UnknownName

    try:
        yield
    except UnknownName as error:
        raise WrongCall(f"{error}. {suggestion(error.name, error.known)}") from error
