"""The manual's recipes for containers and conda environments, as they are written there."""

import json
import os
import re
import shutil
import signal
import sys

import pytest

SHOW = (
    "import os, time; print(os.getpid(), os.environ['OMP_NUM_THREADS'], flush=True); time.sleep(60)"
)


@pytest.fixture
def recipe(checkout):
    def find(language, word):
        blocks = re.findall(
            rf"```{language}\n(.*?)```", (checkout / "docs/environment.md").read_text(), re.S
        )
        return next(each for each in blocks if word in each)

    return find


def test_the_entry_point_fits_the_cpus_that_it_gets_and_becomes_the_command(terminal, recipe):
    entry = json.loads(re.search("ENTRYPOINT (.*)", recipe("dockerfile", "ENTRYPOINT"))[1])
    cpu = min(os.sched_getaffinity(0))
    # A container starts with little more than PATH, and may have no home folder.
    bare = ("env", "-i", f"PATH={terminal.environ['PATH']}", "HOME=/nonexistent")
    with terminal.start(*bare, "taskset", "-c", cpu, *entry, sys.executable, "-c", SHOW) as process:
        said = process.stdout.readline().split()
        process.terminate()
    assert (said, process.returncode) == ([str(process.pid), "1"], -signal.SIGTERM)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_conda_environment_undoes_itself(terminal, recipe, program, tmp_path, shell):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    prefix = tmp_path / "env"  # micromamba cannot quote the awkward name of a terminal's folder
    (prefix / "conda-meta").mkdir(parents=True)
    (prefix / "conda-meta/history").touch()
    terminal.run("sh", "-euc", recipe("sh", "activate.d"), CONDA_PREFIX=prefix)
    code = f"""eval "$(micromamba shell hook --shell {shell})"
show() {{ echo "${{OMP_NUM_THREADS:+threads}} ${{GLIBC_TUNABLES%%=*}} ${{HOSTFIT_ENV_STATE:+x}}"; }}
micromamba activate {prefix}; show; micromamba deactivate; show"""
    said = terminal.run(program(shell), "-c", code, MAMBA_ROOT_PREFIX=tmp_path / "root")
    assert re.fullmatch(r"threads glibc\.malloc\S+ x\n  \n", said.stdout)
