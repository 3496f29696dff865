"""The `build.*` tasks on the example project, with real CMake and compilers."""

import json
import shutil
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
