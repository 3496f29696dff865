"""Projects that download while they are configured, from a server that the test runs."""

import functools
import http.server
import shutil
import subprocess
import threading

import pytest

CONTENT = """include(FetchContent)
FetchContent_Declare(Part URL {url})
FetchContent_MakeAvailable(Part)
add_executable(app app.c)
target_link_libraries(app part)
"""
FILE = """if(NOT EXISTS ${{CMAKE_SOURCE_DIR}}/part.tar)
  file(DOWNLOAD {url} ${{CMAKE_SOURCE_DIR}}/part.tar STATUS status)
endif()
"""
HELPER = """if(NOT DEFINED PART_SOURCE_DIR)
  set(PART_SOURCE_DIR ${{CMAKE_BINARY_DIR}}/part-source)
  file(WRITE ${{CMAKE_BINARY_DIR}}/helper/CMakeLists.txt "cmake_minimum_required(VERSION 3.18)
    project(helper NONE)
    include(ExternalProject)
    ExternalProject_Add(part URL {url} SOURCE_DIR \\"${{PART_SOURCE_DIR}}\\"
      CONFIGURE_COMMAND \\"\\" BUILD_COMMAND \\"\\" INSTALL_COMMAND \\"\\")")
  execute_process(COMMAND ${{CMAKE_COMMAND}} -G Ninja -DCMAKE_MAKE_PROGRAM=${{CMAKE_MAKE_PROGRAM}} .
    WORKING_DIRECTORY ${{CMAKE_BINARY_DIR}}/helper)
  execute_process(COMMAND ${{CMAKE_COMMAND}} --build .
    WORKING_DIRECTORY ${{CMAKE_BINARY_DIR}}/helper)
endif()
add_subdirectory(${{PART_SOURCE_DIR}} part)
"""


@pytest.fixture
def server(write_tree, tmp_path):
    part = write_tree({"CMakeLists.txt": "add_library(part INTERFACE)"}, "part")
    shutil.make_archive(tmp_path / "part", "tar", tmp_path, "part")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.requests.append(self.path)

    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)
    )
    server.requests, server.part, server.url = [], part, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("code", "cmake", "variable"),
    [
        (CONTENT, "3.18", "FETCHCONTENT_SOURCE_DIR_PART"),
        (CONTENT, "3.18...3.30", "FETCHCONTENT_SOURCE_DIR_PART"),  # which needs no second project
        (HELPER, "3.18", "PART_SOURCE_DIR"),
    ],
    ids=["content", "content at once", "helper"],
)
def test_a_download_is_announced_named_if_it_fails_and_not_tried_offline(
    planned, server, code, cmake, variable
):
    def check(name, **more):
        language = "C" if code == CONTENT else "NONE"
        text = code.format(url=f"{server.url}/{name}")
        environ = {"no_proxy": "127.0.0.1"}
        return planned(
            text, {"app.c": ""}, language=language, cmake=cmake, environ=environ, **more
        ).problems

    (forbidden,) = check("part.tar", offline=True)
    assert "which --offline forbids" in forbidden.cause
    assert f"--set {variable}=" in forbidden.remedy
    assert not check("part.tar", offline=True, settings={variable: str(server.part)})
    assert (server.requests, planned.announced) == ([], [])

    assert not check("part.tar?token=secret&name=/part.tar")
    assert planned.announced == [
        f"The project downloads part from {server.url}/part.tar while configuring."
    ]
    (failed,) = check("absent.tar")
    assert (failed.kind, failed.name, failed.remedy) == ("download", "part", forbidden.remedy)
    assert f"could not download part from {server.url}/absent.tar" in failed.cause


def test_a_file_that_the_project_can_do_without_is_a_note_and_leaves_no_empty_file(planned, server):
    code = FILE.format(url=f"{server.url}/part.tar")
    result = planned(code, offline=True)
    assert (result.problems, "may do without it" in result.notes[0]) == ([], True)
    (problem,) = planned(code + 'message(FATAL_ERROR "No part.tar")', offline=True).problems
    assert problem.remedy.endswith("a project/part.tar.")
    unguarded = (
        code.replace("NOT EXISTS", "NOT IS_DIRECTORY") + 'message(FATAL_ERROR "No part.tar")'
    )
    assert "no usual way" in planned(unguarded, offline=True).problems[0].remedy
    assert not server.requests


def test_a_filled_folder_in_the_source_is_never_downloaded_over(planned, server):
    code = f"""include(FetchContent)
FetchContent_Declare(Part URL {server.url}/part.tar SOURCE_DIR ${{CMAKE_SOURCE_DIR}}/part)
FetchContent_MakeAvailable(Part)"""
    for offline in (True, False):
        result = planned(
            code, {"part/mine.c": "my work"}, offline=offline
        )  # which checks the files
        assert result.settings["FETCHCONTENT_SOURCE_DIR_PART"].endswith("a project/part")
        assert (result.problems, server.requests) == ([], [])


def test_an_update_of_submodules_or_a_hint_hides_no_fatal_message(planned):
    code = """execute_process(COMMAND git submodule update --init)
execute_process(COMMAND ${CMAKE_COMMAND} -E echo "hint: pip install it")
message(FATAL_ERROR "Please download a newer compiler")"""
    result = planned(code, offline=True)
    assert ([each.kind for each in result.problems], len(result.notes)) == (["project"], 1)


def test_offline_a_repository_is_cloned_by_its_path_but_not_by_an_address(planned, server):
    git = ["git", "-C", server.part, "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "A"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    code = """include(FetchContent)
FetchContent_Declare(part GIT_REPOSITORY {} GIT_TAG main)
FetchContent_MakeAvailable(part)"""
    assert not planned(code.format(server.part), offline=True).problems
    (problem,) = planned(code.format(server.part.as_uri()), offline=True).problems
    assert "--offline forbids" in problem.cause


def test_a_failed_clone_is_named_with_gits_reason(planned):
    code = """include(FetchContent)
FetchContent_Declare(kit GIT_REPOSITORY "file://${CMAKE_SOURCE_DIR}/absent.git" GIT_TAG v1)
FetchContent_MakeAvailable(kit)"""
    (problem,) = planned(code, environ={"GIT_ALLOW_PROTOCOL": "file", "LC_ALL": "C"}).problems
    assert "does not appear to be a git repository" in problem.cause


def test_a_download_that_waits_for_the_build_is_announced_or_forbidden(planned, server):
    code = f"include(ExternalProject)\nExternalProject_Add(part URL {server.url}/part.tar)"
    assert not planned(code).problems
    assert planned.announced[0].endswith("while building.")
    assert [each.kind for each in planned(code, offline=True).problems] == ["download"]
    assert not planned(code, offline=True, targets=["another"]).problems
