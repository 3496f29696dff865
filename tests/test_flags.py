"""The `flags.*` tasks, the shipped catalogues, and hostfit's own settings."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from hostfit.buildcfg import Build
from hostfit.datafiles import SettingsError
from hostfit.flags import FlagsError, FlagSet, FlagWarning, cinn, load_catalog, resolve
from hostfit.hwinfo import BudgetSettings
from hostfit.tasks import data_file

CINN = load_catalog(data_file("catalogs", "cinn"))
SHOW = ("flags.show", "--catalog", "cinn")


def changed(terminal, *words, **environ):
    report = terminal.json("flags.show", "--changed", *words, **environ)
    return {name: (each["value"], each["source"]) for name, each in report["flags"].items()}


def test_show_resolves_as_the_program_would(terminal):
    (terminal.folder / "a b.flags").write_text("other\n--cinn_sync_run\napp\n--enable_auto_tuner\n")
    args = ["--flagfile=a b.flags", "it's $HOME", "--cinn_infer_model_version", "-inf", "--", "-h"]
    report = terminal.json(*SHOW, "--prog", "/bin/app", "--", *args, FLAGS_cinn_use_op_fusion="no")
    assert (len(report["flags"]), report["args"]) == (33, ["-h", "it's $HOME"])
    assert {n: (f["value"], f["source"]) for n, f in report["flags"].items() if f["changed"]} == {
        "cinn_use_op_fusion": (False, "environment"),
        "enable_auto_tuner": (True, "flagfile"),
        "cinn_infer_model_version": ("-inf", "command line"),
    }
    assert report["flags"]["cinn_parallel_compile_thread"]["value"] == os.cpu_count() // 2


def test_the_table_has_value_source_and_help(terminal):
    words = ("flags.show", "--catalog", "paddle-lite", "--changed")
    result = terminal.invoke(*words, use_pinned_memory="False", initial_cpu_memory_in_mb="9 MB")
    assert result.stdout.splitlines()[1].split()[:4] == [
        *["initial_cpu_memory_in_mb", "9"],
        "initial_cpu_memory_in_mb",
        "The",
    ]
    assert "use_pinned_memory is 'False', which the program reads as true" in result.stderr


def test_check_names_every_mistake_at_once_and_fails(terminal):
    assert terminal.invoke("flags.check", FLAGS_cinn_sync_run="1").stdout == "No mistakes found.\n"
    (terminal.folder / "job.flags").write_text("--cinn_sync_rn\n--cinn_profiler_state=two\n")
    environ = {"FLAGS_cinn_use_op_fuson": "0", "FLAGS_cinn_self_check_accuracy": "Yes"}
    words = ("flags.check", "--flagfile", "job.flags")
    lines = terminal.invoke(*words, status=1, use_pinned_memory="no", **environ).stdout.splitlines()
    assert [line.split(": ")[1] for line in lines] == [
        *("FLAGS_cinn_self_check_accuracy", "job.flags:1", "job.flags:2"),
        *("use_pinned_memory", "FLAGS_cinn_use_op_fuson"),
    ]
    assert lines[-1].endswith("Did you mean FLAGS_cinn_use_op_fusion?")


def test_features_come_from_a_real_build_folder(terminal, write_tree, tmp_path):
    project = "cmake_minimum_required(VERSION 3.18)\nproject(x NONE)\noption(WITH_CUDNN x OFF)\n"
    words = (*SHOW, "--build-dir", tmp_path / "build", "--", "--cinn_cudnn_deterministic")
    for value, status in (("OFF", 1), ("ON", 0)):
        Build(
            write_tree({"CMakeLists.txt": project}), tmp_path / "build", {"WITH_CUDNN": value}
        ).configure()
        message = terminal.invoke(*words, status=status).stderr
        assert ("exists only in a build with cudnn" in message) == bool(status)


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_what_is_exported_reads_back_the_same(terminal, program, shell):
    nasty = "a b'\"$(touch x)\\;é"
    words = ("flags.export", "--catalog", "cinn", "--set", "debug", "--out", "out")
    args = ("--", f"--cinn_dump_group_ptx={nasty}", "--cinn_error_message_level=0")
    expected = {
        "cinn_sync_run": True,
        "cinn_self_check_accuracy": "true",
        "cinn_dump_group_ptx": nasty,
    }
    terminal.invoke(*words, "--format", "flagfile", *args)
    from_file = changed(terminal, "--catalog", "cinn", "--", "--flagfile=out")
    assert from_file == {name: (value, "flagfile") for name, value in expected.items()}
    terminal.invoke(*words, "--shell", shell, *args)
    line = "source ./out; hostfit flags.show --catalog cinn --changed --json"
    flags = json.loads(terminal.run(program(shell), "-c", line).stdout)["flags"]
    assert {name: each["value"] for name, each in flags.items()} == expected


def test_an_import_may_be_repeated_but_never_loses_an_edit(terminal):
    for name in "ab":
        (terminal.folder / f"{name}.cc").write_text(f'DEFINE_int32({name}, 1 << 4, "Help.");')
    assert terminal.json("flags.import", "a.cc", "--out", "my.yaml")["flags"] == ["a"]
    assert terminal.json("flags.import", "a.cc", "b.cc", "--out", "my.yaml")["flags"] == ["a", "b"]
    assert "unknown: 1 << 4" in terminal.invoke("flags.show", "--catalog", "my.yaml").stdout
    with (terminal.folder / "my.yaml").open("a") as file:
        file.write("    minimum: 0\n")
    assert "--force" in terminal.refusal("flags.import", "a.cc", "--out", "my.yaml", status=1)


def test_the_shipped_catalogue_is_what_cinns_source_declares(terminal, reference):
    (source,) = reference.parent.glob("seeds/003_*")
    terminal.invoke("flags.import", source, "--out", "imported.yaml")
    imported = load_catalog(terminal.folder / "imported.yaml")
    for features in ([], ["cudnn"]):
        ours, theirs = (
            [(f.name, f.type, f.default, f.env) for f in each.flags(features).values()]
            for each in (CINN, imported)
        )
        assert (ours, len(ours)) == (theirs, 32 + len(features))


def test_paddle_lites_catalogue_and_hwinfo_have_the_same_defaults():
    flags = load_catalog(data_file("catalogs", "paddle-lite")).declarations
    assert {flag.env: flag.default for flag in flags} == BudgetSettings().as_dict()


def test_cinns_string_switches_and_seed():
    texts = ("1", "Yes", "", "NO", "out.txt")
    assert [(cinn.is_true(each), cinn.is_false(each)) for each in texts] == [
        *[(True, False)] * 2,
        *[(False, True)] * 2,
        (False, False),
    ]
    seed = cinn.RandomSeed()
    calls = [seed.get_or_set(), seed.get_or_set(7), seed.get_or_set(0), seed.clear(), seed.clear()]
    assert calls == [0, 7, 7, 7, 0]


def test_cinn_without_a_gpu():
    runtime = cinn.Runtime(FlagSet(CINN, environ={}))
    assert (runtime.has_cuda, runtime.has_cudnn, runtime.target) == (False, False, cinn.Target.HOST)
    with pytest.raises(SettingsError, match="WITH_CUDA"):
        runtime.target = cinn.Target.NVGPU
    with pytest.warns(FlagWarning, match="no cuDNN"):
        runtime.cudnn_deterministic = True
    with pytest.raises(FlagsError, match="only in a build with cudnn"):
        _ = runtime.cudnn_deterministic


def test_cinn_with_a_gpu(write_tree):
    environ = {"FLAGS_cinn_nvcc_cmd_path": str(write_tree({"nvcc": ""}))}
    runtime = cinn.Runtime(FlagSet(CINN, features=["cuda", "cudnn"], environ=environ))
    assert (runtime.target, runtime.can_use_nvcc) == (cinn.Target.NVGPU, False)
    runtime.cudnn_deterministic, runtime.target = True, cinn.Target.HOST
    assert (runtime.cudnn_deterministic, runtime.target) == (True, cinn.Target.HOST)
    with runtime.flags.override(cinn_compile_with_nvrtc=False):
        assert runtime.can_use_nvcc
        with runtime.flags.override(cinn_nvcc_cmd_path="/nowhere"):
            assert not runtime.can_use_nvcc


def test_hostfits_settings_are_the_file_then_the_variable_then_the_option(terminal):
    def flags(*words, **environ):
        return terminal.json("flags.show", *words, **environ)["catalog"]

    (terminal.folder / "hostfit.yaml").write_text(
        "catalog: cinn\nwork-root: elsewhere\nthreads: 1\n"
    )
    own = {"HOSTFIT_CATALOG": "paddle-lite"}
    assert [flags(), flags(**own), flags("--catalog", "hostfit", **own)] == [
        "cinn",
        "paddle-lite",
        "hostfit",
    ]
    assert changed(terminal, "--catalog", "hostfit")["threads"] == (1, "preset")
    work = terminal.json("tune.library", "arcturus", "--plan")["work"]
    assert work == str(terminal.folder / "elsewhere/arcturus")


def test_a_mistyped_setting_is_caught(terminal):
    assert "Did you mean HOSTFIT_THREADS" in terminal.invoke("hw.info", HOSTFIT_THREAD="1").stderr
    (terminal.folder / "hostfit.yaml").write_text("thread: 1\nbudget: soon\n")
    message = terminal.refusal("hw.info", status=1)
    assert "hostfit.yaml: there is no flag 'thread'. Did you mean threads?" in message
    assert "budget is 'soon'" in message


def test_the_manual_lists_the_settings_as_they_are_declared(terminal, checkout):
    text = terminal.invoke("flags.export", "--catalog", "hostfit", "--format", "markdown").stdout
    assert text[text.index("| Flag") :] in (checkout / "docs/command-line.md").read_text()


def test_an_argument_that_was_meant_as_flags_is_noted(terminal):
    (terminal.folder / "app.yaml").write_text("flags: {jobs: {type: int32}}")
    (terminal.folder / "job.flags").write_text("# ours\n--jbos=2\n")
    words = ["--catalog", "app.yaml", "--", "jobs=3", "job.flags", "tasks.py", "other=1"]
    notes = [each["message"] for each in terminal.json("flags.check", *words)["problems"]]
    assert [each.rpartition(" ")[2] for each in notes] == ["--jobs=3", "--flagfile=job.flags"]


def test_check_says_what_it_examined(terminal):
    (terminal.folder / "job.flags").write_text("--v=2\n")
    words = ("flags.check", "--flagfile", "job.flags")
    environ = {"GLOG_v": "3", "MAX_LOG_SIZE": "another program's"}
    assert terminal.invoke(*words, **environ).stderr == (
        "Examined 1 variable (GLOG_v), 1 flag file (job.flags) and 0 arguments, "
        "with the catalogues for cinn, glog, paddle-lite.\n"
    )
    assert terminal.json(*words, **environ)["examined"]["variables"] == ["GLOG_v"]


def test_the_glog_catalogue_predicts_the_real_library(terminal, lacking):
    header = Path("/usr/include/glog/logging.h")
    if not header.exists():
        lacking("libgoogle-glog-dev")
    catalog = load_catalog(data_file("catalogs", "glog"))
    # Debian 12 has glog 0.6, which lacks some flags, and stderrthreshold's variable.
    declared = re.findall(r"DECLARE_\w+\((\w+)\)", header.read_text())
    names = sorted(catalog.flags().keys() & {*declared} - {"stderrthreshold"})
    shown = "".join(f"std::cout << FLAGS_{name} << '\\n';" for name in names)
    source = f"#include <glog/logging.h>\n#include <iostream>\nint main() {{ {shown} }}"
    (terminal.folder / "show.cc").write_text(source)
    terminal.run("c++", "show.cc", "-lglog", "-lgflags", "-o", "show")
    texts = [
        "",
        "1",
        "0",
        "on",
        "Yes",
        "true",
        "nope",
        " 7",
        "-3",
        "12abc",
        "0x10",
        "9" * 11,
        "9" * 25,
    ]
    variables = [each for name in names for each in catalog.flags()[name].variables]
    chance = random.Random(1)
    assert len(names) > 15
    for count in (0, *[15] * 40):
        environ = {name: chance.choice(texts) for name in chance.sample(variables, count)}
        settings = resolve(catalog, environ=environ).settings
        values = (settings[name].value for name in names)
        predicted = [each if isinstance(each, str) else str(int(each)) for each in values]
        assert terminal.run("./show", **environ).stdout.splitlines() == predicted, environ
