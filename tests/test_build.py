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
