"""No process of a command is left behind."""

import os
import signal
import subprocess
import sys
import time

import pytest

from hostfit.processes import BuildError, Group, KeptProcess
from hostfit.processes.trees import stat_of, tree_of

ESCAPING = (
    "for how in setsid 'timeout 99' nohup; do"
    "  ($how sh -c 'trap \"\" TERM HUP; echo $$ >> $PIDS; exec sleep 999' &); done;"
    'until [ "$(cat $PIDS | wc -l)" = 3 ]; do sleep 0.01; done'
)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def have_ended(pids):
    return all(stat_of(f"/proc/{each}")[:1] in ([], [b"Z"]) for each in pids)


@pytest.mark.parametrize("grace", [0, 0.1])
def test_a_group_ends_with_its_children_although_they_ignore_the_request(grace):
    line = "trap '' TERM; sleep 999 & sleep 999 & echo started; wait"
    with Group(["sh", "-c", line], None, None) as group:
        assert group.stdout.readline() == "started\n"
        pids = tree_of(group.pid)
        group.end(grace)
    assert (len(pids), group.returncode) == (3, -signal.SIGKILL)
    assert soon(lambda: have_ended(pids))


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "process.close()"])
def test_nothing_outlives_a_kept_process_and_its_folder_goes_if_hostfit_dies(tmp_path, ending):
    (folder := tmp_path / "scratch").mkdir()
    code = (
        "import os, sys; from hostfit.processes import KeptProcess\n"
        "words, pipe = ['sh', '-c', sys.argv[1] + '; echo; exec sleep 999'], os.pipe()\n"
        "arguments = words, sys.argv[2], os.environ, [None, pipe[1], None]\n"
        "process = KeptProcess(*arguments, is_folder_temporary=True)\n"
        f"os.read(pipe[0], 1); {ending}"
    )
    environ = os.environ | {"PIDS": str(tmp_path / "pids")}
    status = subprocess.call([sys.executable, "-c", code, ESCAPING, folder], env=environ)
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3
    assert soon(lambda: have_ended(pids))
    assert soon(lambda: folder.exists() == (status == 0))


def test_a_kept_command_that_cannot_start_is_named():
    with pytest.raises(BuildError, match="cannot run 'no-such-program': No such file"):
        KeptProcess(["no-such-program"], None, os.environ, [None] * 3)
