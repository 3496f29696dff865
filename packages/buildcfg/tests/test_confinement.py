"""A dry run changes nothing outside its scratch folder, and still judges rightly."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hostfit.buildcfg.confinement import landlock, mirror, sandbox
from hostfit.buildcfg.confinement.sandbox import Sandbox
from hostfit.processes import BuildError

GUARD = 'message(FATAL_ERROR "Set the SDK")\n'


@pytest.fixture(autouse=True)
def confined():
    if not (sandbox._landlock_abi() and sandbox._can_watch()):
        pytest.skip("this kernel cannot confine a dry run")


def state(folder):
    """Any change of content, mode, owner, time or links moves a file's ctime."""
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def git(folder, *words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    command = ["git", "-C", folder, *identity, "-c", "protocol.file.allow=always", *words]
    subprocess.run(command, check=True, capture_output=True)


def committed(folder):
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "A"], ["tag", "v7"]):
        git(folder, *words)
    return folder


CHANGES = """
import os, sys
os.chdir(sys.argv[1])
for change in [
    "open('file', 'a')", "open('new', 'w')", "os.truncate('file', 0)",
    "os.open('file', os.O_RDONLY | os.O_TRUNC)", "os.remove('file')", "os.rmdir('empty')",
    "os.mkdir('made')", "os.mkfifo('pipe')", "os.symlink('file', 'soft')",
    "os.rename('file', TMP + '/taken')", "os.link('file', TMP + '/hard')",
    "os.chmod('file', 0)", "os.fchmod(os.open('file', os.O_RDONLY), 0)",
    "os.chown('file', os.getuid(), -1)", "os.utime('file', (0, 0))",
    "os.utime(os.open('file', os.O_RDONLY))", "os.setxattr('file', 'user.a', b'')",
    "os.symlink(os.getcwd(), TMP + '/door'); os.chmod(TMP + '/door/file', 0)",
    "open(TMP + '/door/file', 'w')", "os.kill(int(sys.argv[2]), 15)",
]:
    try:
        exec(change, {"os": os, "sys": sys, "TMP": os.environ["TMPDIR"]})
        print(change)
    except OSError:
        pass
"""


@pytest.mark.parametrize("abi", [landlock.OLDEST_ABI, None], ids=["oldest Landlock", "this one"])
def test_no_kind_of_change_reaches_the_outside(write_tree, monkeypatch, abi):
    if abi:
        monkeypatch.setattr(sandbox, "_landlock_abi", lambda: abi)
    outside = write_tree({"file": "mine"}, "outside")
    (outside / "empty").mkdir()
    before, box = state(outside), Sandbox(outside, write_tree({}, "scratch"), os.environ)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert box.run([sys.executable, "-c", CHANGES, outside, str(bystander.pid)]) == ""
    assert (state(outside), bystander.returncode) == (before, 0)


def test_landlock_refuses_writes_by_itself(write_tree, monkeypatch):
    monkeypatch.setattr(Sandbox, "_judge", lambda *_: 0)
    outside = write_tree({"file": "mine"}, "outside")
    box = Sandbox(outside, write_tree({}, "scratch"), os.environ)
    with pytest.raises(BuildError, match="Permission denied"):
        box.run(["rm", outside / "file"])


def test_ordinary_work_is_allowed_and_no_process_stays(write_tree):
    box = Sandbox(write_tree({}), write_tree({}, "scratch"), os.environ)
    script = f"""set -e; cd "$(mktemp -d)"; mkdir -p "$PWD/a"; echo 'echo ran > /dev/stderr' > tool
chmod +x tool; touch -d 2001-01-01 tool; mv tool a; ln a/tool .; ./tool; echo > /dev/null
'{sys.executable}' -c 'import multiprocessing; multiprocessing.Lock()'
sleep 30 & kill -9 $!; wait
setsid sh -c 'echo $$ > pid; exec sleep 300' > /dev/null 2>&1 &
until [ -s pid ]; do :; done; cat pid"""
    lines = box.run(["sh", "-c", script]).splitlines()
    assert (lines[0], box.refused) == ("ran", [])
    deadline = time.monotonic() + 30
    while Path(f"/proc/{lines[-1]}/cwd").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_code_behind_a_guard_changes_nothing_and_later_gaps_are_named(planned, write_tree):
    home, other = write_tree({"notes": "mine"}, "home"), write_tree({"data": "mine"}, "other")
    before = state(home) | state(other)
    code = f"""{GUARD}
file(REMOVE_RECURSE ${{CMAKE_SOURCE_DIR}}/src/${{SDK}} ${{CMAKE_SOURCE_DIR}}/../other/data)
file(WRITE $ENV{{HOME}}/.cmake/packages/Demo/entry "")
file(APPEND $ENV{{HOME}}/notes more)
execute_process(COMMAND rm -r "{other}")
find_package(Absent REQUIRED)"""
    result = planned(code, {"src/main.c": ""}, environ={"HOME": str(home)})
    assert [each.kind for each in result.problems] == ["package", "project"]
    assert state(home) | state(other) == before


GENERATING = """
configure_file(part.in ${CMAKE_SOURCE_DIR}/made/CMakeLists.txt)
add_subdirectory(made)
execute_process(COMMAND sh generate.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
include(generated.cmake)
file(WRITE ${CMAKE_SOURCE_DIR}/lib/libgone.a "!<arch>\\n")
link_directories(lib)
add_executable(app app.c)
target_link_libraries(app gone ${CMAKE_SOURCE_DIR}/lib/libgone.a)
"""


def test_what_a_project_writes_is_read_back_and_named_by_its_real_path(planned, tmp_path):
    files = {
        "part.in": 'set(DATA "${CMAKE_SOURCE_DIR}/data" CACHE PATH "")',
        "generate.sh": """echo 'message(FATAL_ERROR "See '$PWD/README'")' > generated.cmake""",
        "generated.cmake": "# of an earlier run",
        "app.c": "",
    }
    result, source = planned(GENERATING, files, language="C"), tmp_path / "a project"
    assert [each.cause for each in result.problems] == [
        f'generated.cmake:1 stops with: "See {source}/README"'
    ]
    option = result.options["DATA"]
    assert (option.value, option.where) == (f"{source}/data", "made/CMakeLists.txt:1")
    assert result.overwritten == [f"{source}/generated.cmake"]
    assert (source / "generated.cmake").read_text() == "# of an earlier run"


def test_a_script_may_write_to_the_current_folder(planned, write_tree, monkeypatch):
    monkeypatch.chdir(write_tree({}, "a project"))
    result = planned("execute_process(COMMAND touch made.cmake)\ninclude(made.cmake)")
    assert (result.problems, result.notes) == ([], [])


def test_a_subfolder_of_a_checkout_fills_a_submodule_beside_it(planned, write_tree):
    part = committed(write_tree({"CMakeLists.txt": "option(OF_PART x)"}, "part"))
    top = write_tree({"VERSION": "7"}, "top")
    git(committed(top), "submodule", "add", part, "part")
    git(top, "commit", "-m", "B")
    git(top, "clone", ".", top.with_name("clone"))
    before = state(top.with_name("clone") / ".git")
    code = """file(READ ../VERSION version)
execute_process(COMMAND git -c protocol.file.allow=always submodule update --init
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/.. COMMAND_ERROR_IS_FATAL ANY)
add_subdirectory(../part part)
execute_process(COMMAND git diff-index --quiet HEAD
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} RESULT_VARIABLE edited)
execute_process(COMMAND git describe --tags --abbrev=0
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE tag OUTPUT_STRIP_TRAILING_WHITESPACE)
set(SEEN "${version} ${edited} ${tag} ${OF_PART}" CACHE STRING "")"""
    result = planned(code, folder="clone/cpp")
    assert (result.problems, result.options["SEEN"].value) == ([], "7 0 v7 OFF")
    assert state(top.with_name("clone") / ".git") == before
    assert not any(top.with_name("clone").glob("part/*"))


def test_git_works_in_a_second_checkout_of_a_repository(planned, write_tree):
    first = committed(write_tree({"VERSION": "7"}, "first"))
    git(first, "worktree", "add", "--detach", "../a project")
    before = state(first)
    code = """execute_process(COMMAND git tag new
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)"""
    result = planned(code)
    assert (result.problems, result.notes, state(first)) == ([], [], before)


def test_a_cache_that_the_environment_names_is_read_and_filled_in_the_mirror(planned, write_tree):
    cache = write_tree({"old/CMakeLists.txt": "option(OLD x)"}, "cache")
    code = """file(LOCK $ENV{CPM_SOURCE_CACHE}/new/cmake.lock)
file(WRITE $ENV{CPM_SOURCE_CACHE}/new/CMakeLists.txt "")
add_subdirectory($ENV{CPM_SOURCE_CACHE}/new new)
add_subdirectory($ENV{CPM_SOURCE_CACHE}/old old)"""
    assert not planned(code, environ={"CPM_SOURCE_CACHE": str(cache)}).problems
    assert [each.name for each in cache.iterdir()] == ["old"]


def test_a_write_to_a_fixed_path_is_refused_and_is_not_the_projects_fault(planned, tmp_path):
    result = planned(f'file(WRITE "{tmp_path}/fixed" x)')
    assert (result.problems, result.is_complete) == ([], False)
    assert f"kept the project from changing {tmp_path}/fixed" in result.notes[0]
    assert not (tmp_path / "fixed").exists()


def test_an_ordinary_tree_is_mirrored_without_links(write_tree):
    source = write_tree({"logo": "a" * (3 << 20), "vendor/CMakeCache.txt": "", "vendor/a.c": ""})
    box = Sandbox(source, write_tree({}, "scratch"), os.environ)
    box.adapt({})
    assert [each.is_symlink() for each in box.seen(source).rglob("*")] == [False] * 4


def test_what_exceeds_the_limits_is_copied_only_when_it_is_changed(write_tree, monkeypatch):
    monkeypatch.setattr(mirror, "_MAX_BYTES", 10)
    monkeypatch.setattr(mirror, "_MAX_ENTRIES", 0)
    files = {"small": "a", "large": "a" * 11, "build/CMakeCache.txt": ""}
    source = write_tree(files | {f"data/{name}": "" for name in "abcdef"})
    before, box = state(source), Sandbox(source, write_tree({}, "scratch"), os.environ)
    box.adapt({})
    copy = box.seen(source)
    assert {each.name for each in copy.iterdir() if each.is_symlink()} == {"large", "build", "data"}
    script = 'cd "$0"; echo b >> large; cd data; rm a; echo c > b; cat ../large b'
    assert box.run(["sh", "-ec", script, copy]) == "a" * 11 + "b\nc"
    assert box.overwritten() == [f"{source}/{name}" for name in ("data/a", "data/b", "large")]
    assert ((copy / "data/c").is_symlink(), state(source)) == (True, before)


def test_a_second_cmake_with_a_toolchain_of_its_own_still_compiles(planned):
    code = """file(TOUCH ${CMAKE_SOURCE_DIR}/written)
execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_SOURCE_DIR}/tool -B ${CMAKE_BINARY_DIR}/tool
  -G Ninja -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_TOOLCHAIN_FILE=host.cmake
  COMMAND_ERROR_IS_FATAL ANY)"""
    tool = "cmake_minimum_required(VERSION 3.18)\nproject(Tool C)"
    assert not planned(code, {"tool/CMakeLists.txt": tool, "tool/host.cmake": ""}).problems
