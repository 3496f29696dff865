"""The `build.*` tasks on the example project, with real CMake and compilers."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

import pytest

from hostfit.buildcfg.tool import CMake

SOURCE = ("--source", "saxpy")


@pytest.fixture
def user(terminal, checkout):
    shutil.copytree(
        checkout / "examples/saxpy",
        terminal.folder / "saxpy",
        ignore=shutil.ignore_patterns("*.json"),
    )
    return terminal


def test_options_come_with_their_conditions(user):
    options = {each["name"]: each for each in user.json("build.options", *SOURCE)["options"]}
    assert [options["SAXPY_OPENMP"][key] for key in ("type", "default", "condition")] == [
        *("BOOL", "OFF", "NOT SAXPY_CUDA;NOT SAXPY_HIP")
    ]


def test_a_run_builds_and_tests_and_a_second_does_no_work(user, checkout):
    source = user.folder / "saxpy"
    before = {path.name for path in source.iterdir()}
    report = user.json("build.run", *SOURCE, "--backend", "auto", "--portable")
    assert report["tests"] == {"passed": ["saxpy"], "skipped": [], "failed": {}}
    assert {path.name for path in source.iterdir()} == before | {"CMakeUserPresets.json"}
    log = Path(report["log"])
    assert "Configuring done" in log.read_text()
    assert user.json("build.run", *SOURCE, "--backend", "auto", "--portable") == report
    assert "Configuring" not in log.read_text()
    assert "no work to do" in log.read_text()

    cmake = CMake.bundled()
    shutil.rmtree(report["build_dir"])
    line = 'cd saxpy && "$0" --preset $2 && "$0" --build --preset $2 && "$1" --preset $2'
    assert (
        "100% tests passed"
        in user.run("sh", "-c", line, cmake.program, cmake.ctest, report["preset"]).stdout
    )


@pytest.mark.long
def test_each_configuration_has_its_folder_and_a_given_one_starts_afresh(user):
    plans = [
        user.json("build.configure", *SOURCE, "--plan", *more)
        for more in ([], ["--build-type", "Debug"])
    ]
    assert plans[0]["build_dir"] != plans[1]["build_dir"]
    assert not (user.folder / "cache").exists()
    words = ("build.configure", *SOURCE, "--build-dir", "my build", "--no-presets")
    table = user.invoke(*words, "--set", "SAXPY_BUILD_TESTS:BOOL=ON").stdout
    assert ["SAXPY_BUILD_TESTS", "--set", "ON"] in [line.split() for line in table.splitlines()]
    user.invoke(*words)
    assert "SAXPY_BUILD_TESTS:BOOL=OFF" in (user.folder / "my build/CMakeCache.txt").read_text()
    assert not (user.folder / "saxpy/CMakeUserPresets.json").exists()


def test_a_typo_stops_before_anything_is_written(user):
    message = user.refusal("build.configure", *SOURCE, "--set", "SAXPY_OPENPM=ON", status=1)
    assert "Did you mean SAXPY_OPENMP" in message
    assert not (user.folder / "saxpy/CMakeUserPresets.json").exists()
    assert "NAME=VALUE" in user.refusal("build.check", *SOURCE, "--set", "X")
    assert "no CMakeLists.txt" in user.refusal("build.check", status=1)


def test_a_failure_shows_the_first_real_error_or_the_failed_test(user):
    path = user.folder / "saxpy/saxpy.cc"
    text = path.read_text()
    words = ("build.run", *SOURCE, "--set", "CMAKE_CXX_FLAGS=-Wno-error -Wall")
    path.write_text(text.replace("a * x", "b * x"))
    lines = user.invoke(*words, status=1).stderr.splitlines()
    assert "saxpy.cc:9" in lines[2]
    path.write_text(text.replace("a * x", "-a * x"))
    result = user.invoke(*words, status=1)
    assert ("0 passed, 1 failed" in result.stdout, "saxpy: Failed" in result.stderr) == (True, True)


@pytest.mark.parametrize(
    ("backend", "variable", "library"),
    [
        pytest.param("mlu", "NEUWARE_HOME", "cnrt", marks=pytest.mark.bang),
        pytest.param("kunlun", "KUNLUN_HOME", "xpurt", marks=pytest.mark.kunlun),
    ],
)
def test_an_sdk_is_found_through_its_variable(user, write_tree, backend, variable, library):
    words = ("build.check", *SOURCE, "--backend", backend, "--json")
    (problem,) = json.loads(user.invoke(*words, status=1, **{variable: write_tree({})}).stdout)[
        "problems"
    ]
    assert problem["name"] == library
    root = write_tree({f"lib64/lib{library}.so": ""})
    assert json.loads(user.invoke(*words, **{variable: root}).stdout)["problems"] == []


def test_a_pattern_that_matches_no_test_is_a_failure(user):
    said = user.invoke("build.run", *SOURCE, "--only", "saxyp", status=1).stderr
    assert "no test's name matches 'saxyp'" in said


TWO_TOOLS = """cmake_minimum_required(VERSION 3.18)
project(Tools C)
include(CTest)
foreach(name first second)
  add_executable(${name} main.c)
  install(TARGETS ${name})
endforeach()
file(GENERATE OUTPUT prefix.txt CONTENT ${CMAKE_INSTALL_PREFIX})
install(FILES ${CMAKE_BINARY_DIR}/prefix.txt DESTINATION .)
if(BUILD_TESTING)
  add_executable(checker main.c)
  add_test(NAME checker COMMAND checker $ENV{FAIL})
endif()
"""


def test_what_was_downloaded_once_is_built_and_installed_offline(terminal, write_tree, commit):
    part = write_tree({"CMakeLists.txt": "install(FILES CMakeLists.txt DESTINATION .)"}, "part")
    commit(part, "v1")
    code = f"""cmake_minimum_required(VERSION 3.18)
project(User NONE)
include(FetchContent)
FetchContent_Declare(part GIT_REPOSITORY {part.as_uri()} GIT_TAG v1)
FetchContent_MakeAvailable(part)"""
    words = ("build.run", "--source", write_tree({"CMakeLists.txt": code}), "--no-presets")
    assert "downloads part" in terminal.invoke(*words, GIT_ALLOW_PROTOCOL="file").stderr
    terminal.invoke(*words, "--offline", "--target", "all", "--install", "here")
    assert (terminal.folder / "here/CMakeLists.txt").exists()


def test_one_target_is_built_and_a_tested_build_is_installed(terminal, write_tree):
    source = write_tree(
        {"CMakeLists.txt": TWO_TOOLS, "main.c": "int main(int n) { return n - 1; }"}
    )
    words = ("build.run", "--source", source, "--no-presets")

    def programs(report):
        return {"first", "second", "checker"} & {
            p.name for p in Path(report["build_dir"]).iterdir()
        }

    one = terminal.json(*words, "--target", "second")
    assert (programs(one), "tests" in one) == ({"second"}, False)
    partly = terminal.invoke(*words, "--target=second", "--install=x", status=1)
    assert "leave --target out" in partly.stderr
    for name in ("here", "and here"):
        report = terminal.json(*words, "--install", name)
        assert (report["build_dir"], report["tests"]["passed"]) == (one["build_dir"], ["checker"])
        assert (terminal.folder / name / "prefix.txt").read_text() == report["installed"]
        terminal.run(terminal.folder / name / "bin/first")
    assert programs(terminal.json(*words, "--no-tests")) == {"first", "second"}
    said = terminal.invoke(*words, "--install", "never", status=1, FAIL="yes").stderr
    assert ("Nothing is installed" in said, (terminal.folder / "never").exists()) == (True, False)
    assert "unknown target" in terminal.invoke(*words, "--target", "third", status=1).stderr
    assert "not a folder" in terminal.refusal(*words, "--install", "tasks.py/below")


HEAD = "cmake_minimum_required(VERSION {})\nproject(User NONE)\n"
# Runs hostfit on a kernel that has none of the system calls whose numbers come first.
WITHOUT_SYSCALLS = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0)]
for number in sys.argv[1].split():
    steps += [(0x15, 0, 1, int(number)), (0x06, 0, 0, 0x50000 | 38)]
steps += [(0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *each) for each in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_long
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.executable, [sys.executable, "-m", "invoke", *sys.argv[2:]])
"""
LANDLOCK = "444 445 446"
SECCOMP = {"x86_64": "317", "aarch64": "277"}.get(platform.machine(), "")


def without(terminal, syscalls, *words, **more):
    return terminal.run(sys.executable, "-c", WITHOUT_SYSCALLS, syscalls, *words, **more)


@pytest.mark.parametrize(
    ("syscalls", "guard", "kind"),
    [
        (LANDLOCK, 'message(FATAL_ERROR "Set SDK")', "project"),
        (SECCOMP, 'message(FATAL_ERROR "Set SDK")', "project"),
        (f"{LANDLOCK} {SECCOMP}", "find_package(Absent REQUIRED)", "package"),
    ],
    ids=["no Landlock", "no seccomp", "neither"],
)
def test_an_unconfined_check_stops_at_the_first_guard(terminal, write_tree, syscalls, guard, kind):
    other = write_tree({"data": ""}, "other")
    code = f"""file(WRITE ${{CMAKE_SOURCE_DIR}}/made.cmake "")
include(made.cmake)
{guard}
file(REMOVE_RECURSE "{other}")
find_package(Later REQUIRED)"""
    source = write_tree({"CMakeLists.txt": HEAD.format("3.18") + code})
    said = without(terminal, syscalls, "build.check", "--source", source, "--json", status=1)
    assert [each["kind"] for each in json.loads(said.stdout)["problems"]] == [kind]
    assert "there may be more" in said.stderr
    assert ((other / "data").exists(), (source / "made.cmake").exists()) == (True, False)


DOWNLOADING = {
    "declared": "FetchContent_Declare(dep {origin} {place})\nFetchContent_MakeAvailable(dep)",
    "base folder": """set(FETCHCONTENT_BASE_DIR ${{CMAKE_SOURCE_DIR}}/libs)
FetchContent_Declare(dep {origin})\nFetchContent_MakeAvailable(dep)""",
    "populated": "FetchContent_Populate(dep {origin} {place})",
    "built later": """include(ExternalProject)\nExternalProject_Add(dep {origin} {place}
  CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")""",
    "helper": """file(WRITE ${{CMAKE_BINARY_DIR}}/get/CMakeLists.txt [[
  cmake_minimum_required(VERSION 3.24)\nproject(Get NONE)\ninclude(ExternalProject)
  ExternalProject_Add(dep {origin} {place}
    CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")]])
execute_process(COMMAND ${{CMAKE_COMMAND}} -G Ninja . WORKING_DIRECTORY ${{CMAKE_BINARY_DIR}}/get)
execute_process(COMMAND ${{CMAKE_COMMAND}} --build ${{CMAKE_BINARY_DIR}}/get)""",
}


@pytest.fixture
def downloading(write_tree, tmp_path):
    """Writes a project that unpacks a version of a dependency, and returns the file in that."""

    def write(form, version, cmake="3.24", place='SOURCE_DIR "${CMAKE_SOURCE_DIR}/libs/dep-src"'):
        write_tree({"dep.c": version}, "dep")
        archive = shutil.make_archive(tmp_path / version, "tar", tmp_path, "dep")
        if form == "helper":  # its path is written out, and so does not lead into a mirror
            place = place.replace("${CMAKE_SOURCE_DIR}", f"{tmp_path}/tree")
        code = DOWNLOADING[form].format(origin=f'URL "{archive}"', place=place)
        source = write_tree(
            {"CMakeLists.txt": f"{HEAD.format(cmake)}include(FetchContent)\n{code}"}
        )
        return source / "libs/dep-src/dep.c"

    return write


@pytest.mark.long
@pytest.mark.parametrize(
    ("form", "cmake"), [*((form, "3.24") for form in DOWNLOADING), ("populated", "3.24...3.30")]
)
def test_an_edited_download_outlasts_a_check_and_a_new_build_folder(
    terminal, downloading, form, cmake
):
    file = downloading(form, "first", cmake)
    words = ("--source", file.parents[2])
    terminal.invoke("build.run", *words)
    file.write_text("my fix")
    without(terminal, f"{LANDLOCK} {SECCOMP}", "build.check", *words)
    said = terminal.invoke("build.run", *words, "--build-type", "Debug").stderr
    assert (file.read_text(), f"{file.parent} is used as it is" in said) == ("my fix", True)
    shutil.rmtree(file.parent)
    terminal.invoke("build.run", *words)
    assert file.read_text() == "first"


@pytest.mark.parametrize("form", ["declared", "helper"])
@pytest.mark.long
def test_a_new_version_replaces_a_download_only_while_that_is_untouched(
    terminal, downloading, form
):
    for version in ("first", "second"):
        file = downloading(form, version)
        terminal.invoke("build.run", "--source", file.parents[2])
        assert file.read_text() == version
    file.write_text("my fix")
    downloading(form, "third")
    for _ in range(2):
        said = terminal.invoke("build.run", "--source", file.parents[2]).stderr
        assert (file.read_text(), "may not be the version" in said) == ("my fix", True)


def test_a_download_that_another_build_folder_made_keeps_its_edits(terminal, downloading):
    file = downloading("built later", "first")
    words = ("--source", file.parents[2])
    terminal.invoke("build.configure", *words)
    terminal.invoke("build.run", *words, "--target", "edit_cache")
    terminal.invoke("build.run", *words, "--build-type", "Debug")
    file.write_text("my fix")
    terminal.invoke("build.run", *words)
    assert file.read_text() == "my fix"


@pytest.mark.parametrize("form", ["declared", "helper"])
@pytest.mark.long
def test_a_folder_of_unknown_origin_is_set_aside_by_a_build_alone(terminal, downloading, form):
    file = downloading(form, "first")
    file.parent.mkdir(parents=True)
    file.write_text("unknown")
    words = ("--source", file.parents[2])
    terminal.invoke("build.check", *words)
    without(terminal, f"{LANDLOCK} {SECCOMP}", "build.check", *words)
    assert file.read_text() == "unknown"
    said = terminal.invoke("build.run", *words).stderr
    (copy,) = (terminal.folder / "cache").rglob("replaced/*/dep-src/dep.c")
    assert (file.read_text(), copy.read_text()) == ("first", "unknown")
    assert f"saved as {copy.parent}" in said


@pytest.mark.long
def test_another_patch_and_a_moved_branch_are_downloaded(terminal, write_tree):
    dep = write_tree({"dep.c": "1"}, "dep")
    git = ("git", "-C", dep, "-c", "user.name=a", "-c", "user.email=a@example.invalid")
    terminal.run(*git, "init", "-b", "main")
    for text, patch, kind in (("1", "a", "Release"), ("1", "b", "Release"), ("2", "b", "Debug")):
        (dep / "dep.c").write_text(text)
        terminal.run(*git, "add", ".")
        terminal.run(*git, "commit", "--allow-empty", "-m", text)
        code = DOWNLOADING["declared"].format(
            origin=f'GIT_REPOSITORY "{dep}" GIT_TAG origin/main PATCH_COMMAND touch {patch}',
            place="SOURCE_DIR ${CMAKE_SOURCE_DIR}/dep",
        )
        code = f"{HEAD.format('3.24')}include(FetchContent)\n{code}"
        source = write_tree({"CMakeLists.txt": code})
        terminal.invoke("build.run", "--source", source, "--build-type", kind)
        assert (source / "dep/dep.c").read_text() == text
        assert [each.name for each in source.glob("dep/?")] == [patch]


def test_cmake_decides_where_a_refused_write_may_be_the_cause(terminal, write_tree, tmp_path):
    code = f"""execute_process(COMMAND touch "{tmp_path}/probe" RESULT_VARIABLE failed)
if(failed OR STOP)\n  message(FATAL_ERROR "No tool")\nendif()"""
    words = ("build.run", "--source", write_tree({"CMakeLists.txt": HEAD.format("3.18") + code}))
    assert terminal.json(*words)["problems"] == []
    assert "No tool" in terminal.invoke(*words, "--set", "STOP=ON", status=1).stderr


def test_other_values_keep_an_edited_download_in_a_given_build_folder(terminal, downloading):
    source = downloading("declared", "first", "3.24...3.30", place="").parents[2]
    words = ("build.configure", "--source", source, "--build-dir", "out")
    terminal.invoke(*words)
    (file := terminal.folder / "out/_deps/dep-src/dep.c").write_text("my fix")
    terminal.invoke(*words, "--build-type", "Debug")
    assert file.read_text() == "my fix"


def test_what_the_projects_own_script_replaces_is_saved_first(terminal, write_tree):
    code = 'execute_process(COMMAND sh -c "rm -r dep; mkdir dep; printf same > dep/b.c"'
    code += " WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})"
    files = {"CMakeLists.txt": HEAD.format("3.18") + code, "dep/a.c": "my fix", "dep/b.c": "same"}
    said = terminal.invoke("build.configure", "--source", write_tree(files)).stderr
    (copy,) = (terminal.folder / "cache").rglob("*.c")
    assert (copy.read_text(), f"saved as {copy}" in said) == ("my fix", True)


INSTALLING = (
    HEAD.format("3.18")
    + """include(${CMAKE_SOURCE_DIR}/config.cmake OPTIONAL)
file(WRITE ${CMAKE_BINARY_DIR}/made.h "")
add_custom_command(OUTPUT built.h COMMAND touch built.h)
add_custom_target(built ALL DEPENDS built.h)
install(FILES tool.conf DESTINATION etc)"""
)


@pytest.fixture
def small(write_tree):
    return write_tree({"CMakeLists.txt": INSTALLING, "tool.conf": "first"})


@pytest.mark.parametrize("name", ["hostfit.log", "hostfit-build.json", "built.h"])
def test_a_build_folder_with_a_file_in_the_way_is_refused(terminal, write_tree, small, name):
    folder = write_tree({name: "mine"}, "out")
    said = terminal.refusal("build.run", "--source", small, "--build-dir", folder, "--keep-going")
    assert (name in said, (folder / name).read_text()) == (True, "mine")


def test_a_placeholder_is_saved_and_a_build_without_its_cache_is_used(terminal, write_tree, small):
    folder = write_tree({"made.h": "mine"}, "out")
    words = ("build.run", "--source", small, "--build-dir", folder)
    said = terminal.invoke(*words).stderr
    (copy,) = (terminal.folder / "cache").rglob("made.h")
    assert (copy.read_text(), f"saved as {copy}" in said) == ("mine", True)
    for path in (folder / "CMakeCache.txt", *folder.glob("hostfit*")):
        path.unlink()
    terminal.invoke(*words)


def test_only_the_owner_can_read_the_log_and_the_values(terminal, write_tree, small):
    folder = write_tree({"notes": "mine"}, "out")
    report = terminal.json("build.run", "--source", small, "--build-dir", folder)
    records = (terminal.folder / "cache/hostfit/builds").iterdir()
    paths = (Path(report["log"]), Path(report["written"]), *records)
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]


def test_an_edited_preset_and_config_cmake_stay(terminal, small):
    path = Path(terminal.json("build.configure", "--source", small)["written"])
    path.write_text(path.read_text().replace("Release", "Mine"))
    (small / "config.cmake").write_text("# mine")
    assert "You have edited" in terminal.invoke("build.configure", "--source", small).stderr
    terminal.invoke("build.run", "--source", small, "--config-cmake", "--keep-going", status=1)
    assert ("Mine" in path.read_text(), (small / "config.cmake").read_text()) == (True, "# mine")


def test_an_installation_saves_only_what_hostfit_did_not_install(terminal, small):
    words = ("build.run", "--source", small, "--install", "here")
    installed = terminal.folder / "here/etc/tool.conf"
    for text, time in (("first", 1000), ("second", 2000)):  # CMake compares whole seconds
        (small / "tool.conf").write_text(text)
        os.utime(small / "tool.conf", (time, time))
        assert "saved as" not in terminal.invoke(*words).stderr
        assert installed.read_text() == text
    installed.write_text("mine")
    assert str(installed) in terminal.invoke(*words).stderr
    (copy,) = (terminal.folder / "cache").rglob("tool.conf")
    assert (installed.read_text(), copy.read_text()) == ("second", "mine")


def test_an_installation_runs_once_and_saves_files_outside_its_prefix(terminal, write_tree):
    etc = write_tree({"b": "mine", "sub/c": "mine", "other": "mine"}, "etc")
    code = f"""install(FILES a DESTINATION "{etc}" RENAME b)
install(DIRECTORY data/ DESTINATION "{etc}")
install(CODE [[file(APPEND "{etc}/count" x)]])"""
    source = write_tree({"CMakeLists.txt": HEAD.format("3.18") + code, "a": "", "data/sub/c": ""})
    for path in ("a", "data/sub/c"):
        os.utime(source / path, (1000, 1000))
    said = terminal.invoke("build.run", "--source", source, "--install", etc / "sub").stderr
    assert ((etc / "count").read_text(), f"2 files in {etc} (b, sub/c)" in said) == ("x", True)
