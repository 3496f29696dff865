"""Runs a command under the tracer."""

import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hostfit.buildcfg import find_c_compiler
from hostfit.envinit import Action, Change, Plan
from hostfit.processes.trees import send_signal, tree_of
from hostfit.tuner.serving import Ledger, Trace, build_tracer, write_tracing_folder

from ..measuring.observation import under
from ..running.contention import MOST_LOST, Contention

_POLL_SECONDS = 0.05


def trace_command(
    command: Sequence[str], environ: Mapping[str, str], cache: Path
) -> tuple[Trace, int]:
    """Return its GEMM calls and its exit status. What it prints goes to standard error."""
    traced = under(build_tracer(find_c_compiler(), cache), environ)
    hook = Change(Action.PREPEND, "PYTHONPATH", str(write_tracing_folder(cache)), "a tracer")
    with Ledger() as ledger:
        traced = Plan((hook,)).applied_to(traced) | ledger.variables
        # It stays in this process group, so that it can use the terminal.
        contention, process = Contention(), subprocess.Popen(command, env=traced, stdout=sys.stderr)
        try:
            while process.poll() is None:
                contention.look([process.pid])
                time.sleep(_POLL_SECONDS)
        finally:
            send_signal(tree_of(process.pid) if process.poll() is None else (), signal.SIGKILL)
            process.wait()
        trace = replace(ledger.read(), is_disturbed=contention.lost_share > MOST_LOST)
    return trace, process.returncode
