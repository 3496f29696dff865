import subprocess
import sys
import time
from pathlib import Path

import pytest

from hostfit.buildcfg import Build, MissingPrerequisites, check_program, find_c_compiler, job_count
from hostfit.hwinfo import probe
from hostfit.processes import BuildError, run_command

pytestmark = pytest.mark.toolchain

PROJECT = """cmake_minimum_required(VERSION 3.18)
project(greet C)
add_executable(greet greet.c)
target_compile_definitions(greet PRIVATE ANSWER=${ANSWER})
install(TARGETS greet)
"""


def test_a_project_is_configured_built_and_installed(write_tree, tmp_path):
    files = {"CMakeLists.txt": PROJECT, "greet.c": "int main(void) { return ANSWER; }"}
    source, lines = write_tree(files, "my sóurce"), []
    settings = {"ANSWER": "42", **find_c_compiler().settings}
    build = Build(source, tmp_path / "my build", settings, log=lines.append)
    build.configure()
    build.compile(2)
    build.install(tmp_path / "prefix")
    assert subprocess.run(tmp_path / "prefix/bin/greet").returncode == 42
    assert sorted(path.name for path in source.iterdir()) == sorted(files)
    assert any("Linking C executable greet" in line for line in lines)


def test_a_failed_build_shows_its_first_real_error(write_tree, tmp_path):
    code = "int first = missing_one;\n" + "".join(f"int x{n} = gone{n};\n" for n in range(30))
    source = write_tree({"CMakeLists.txt": PROJECT, "greet.c": code})
    build = Build(source, tmp_path / "build", {"ANSWER": "0"})
    build.configure()
    with pytest.raises(BuildError, match=r"exited with status \d+:\n.*missing_one") as caught:
        build.compile(1)
    assert len(str(caught.value).splitlines()) <= 10


def test_a_traceback_is_shown_by_its_end():
    script = "print('error: harmless'); print('noise\\n' * 20); raise KeyError('cause')"
    with pytest.raises(BuildError, match=r"KeyError: 'cause'$"):
        run_command([sys.executable, "-u", "-c", script])


def test_an_interrupted_command_takes_its_children_along():
    children = []

    def interrupt(line):
        if line.isdigit():
            children.append(Path(f"/proc/{line}/stat"))
            raise KeyboardInterrupt

    def running():
        try:
            return children[0].read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    with pytest.raises(KeyboardInterrupt):
        run_command(["sh", "-c", "sleep 300 & echo $!; wait"], log=interrupt)
    deadline = time.monotonic() + 60
    while running() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not running()


def test_cc_may_have_several_words(program):
    compiler = find_c_compiler({"CC": f"{program('env')} {program('cc')} -DSEEN"})
    assert compiler.fault("int main(void) { return SEEN; }") is None
    assert "UNSEEN" in compiler.fault("int main(void) { return UNSEEN; }")


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({"PATH": ""}, "There is no C compiler"),
        ({"CC": "no-such-cc"}, "CC names no-such-cc, which was not found"),
        ({"CC": "true --only-pretends; '"}, "does not work"),
        ({"CC": "cc -nostdinc"}, "does not work"),
    ],
)
def test_a_missing_or_broken_compiler_comes_with_a_remedy(environ, cause):
    (problem,) = MissingPrerequisites.of(lambda: find_c_compiler(environ))
    assert cause in problem.cause
    assert "apt install" in problem.remedy


def test_a_missing_program_is_a_problem():
    assert check_program("sh", "run") == []
    assert "needed to fly" in check_program("no-such-program", "fly")[0].cause


def test_jobs_fit_memory_as_well_as_cpus(write_tree):
    machine = probe(write_tree({"sys/devices/system/cpu/online": "0-63"}))
    assert job_count(machine) == 64
    assert (
        job_count(machine.replace(memory=machine.memory.replace(total_bytes=9 << 30)), 2 << 30) == 4
    )
    assert job_count(machine.replace(memory=machine.memory.replace(total_bytes=1 << 20))) == 1
