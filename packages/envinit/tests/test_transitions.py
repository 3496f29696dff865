"""Applying, applying again and undoing: as values, and then in real shells."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostfit.envinit import (
    Action,
    Change,
    EnvError,
    Plan,
    Shell,
    apply,
    docker_file,
    systemd_file,
    thread_plan,
    undo,
)

LISTS, PLAIN = ["PATH", "LD_PRELOAD", "MY_PATH"], ["ONE", "TWO"]
NASTY = [
    "it's",
    '"$(touch pwned)"',
    "`x`",
    "a\\b",
    "*",
    "[a]",
    "=ls",
    "~",
    "!é",
    "-n",
    "{a,b}",
    "#",
]
ENTRIES = st.sampled_from(["/a", "/a/b", "/b", *(f"/{each.replace(' ', '_')}" for each in NASTY)])
TEXTS = st.lists(
    st.sampled_from([*NASTY, " ", "\n", ":", "\t", "\udcff", "%s", "\\"]), max_size=4
).map("".join)


def changes(action, names, values):
    return st.builds(
        Change, st.sampled_from(action), st.sampled_from(names), values, st.just("why\nnot")
    )


PLANS = st.lists(
    changes([Action.PREPEND, Action.APPEND], LISTS, ENTRIES)
    | changes([Action.DEFAULT, Action.SET], PLAIN, TEXTS),
    max_size=6,
).map(lambda each: Plan(tuple(each)))
ENVIRONS = st.fixed_dictionaries(
    {"PATH": st.lists(ENTRIES, max_size=3).map(lambda more: ":".join([*more, "/usr/bin"]))},
    optional={"MY_PATH": st.lists(ENTRIES | st.just(""), max_size=3).map(":".join), "ONE": TEXTS},
)


def plan(*triples):
    return Plan(
        tuple(Change(Action[action], name, value, "why") for action, name, value in triples)
    )


@given(PLANS, PLANS, ENVIRONS)
def test_twice_changes_nothing_and_undo_restores_to_the_letter(first, second, environ):
    once = apply(first, environ).after
    assert apply(first, once).differences == {}
    assert undo(once).after == undo(apply(second, once).after).after == environ


def test_undo_keeps_the_users_later_edits():
    ours = plan(
        ("PREPEND", "PATH", "/kit"),
        ("PREPEND", "LD_PRELOAD", "/j.so"),
        ("DEFAULT", "A", "1"),
        ("SET", "B", "1"),
    )
    environ = dict(apply(ours, {"PATH": "/bin", "B": "0"}).after)
    environ |= {"PATH": f"/mine:{environ['PATH']}:/last", "LD_PRELOAD": "/x.so /j.so", "A": "2"}
    assert apply(ours, environ).after["PATH"] == "/mine:/kit:/bin:/last"
    assert undo(environ).after == {
        "PATH": "/mine:/bin:/last",
        "LD_PRELOAD": "/x.so",
        "A": "2",
        "B": "0",
    }


def test_the_users_values_win_unless_forced():
    ours = plan(
        ("DEFAULT", "A", "1"),
        ("PREPEND", "GLIBC_TUNABLES", "k=1"),
        ("PREPEND", "GLIBC_TUNABLES", "j=1"),
    )
    theirs = {"A": "0", "GLIBC_TUNABLES": "k=0"}
    result = apply(ours, theirs)
    assert [step.status for step in result.steps] == ["kept", "kept", "added"]
    assert (result.after["A"], result.after["GLIBC_TUNABLES"]) == ("0", "j=1:k=0")
    assert ours.forced().applied_to(theirs) == {"A": "1", "GLIBC_TUNABLES": "k=0:k=1:j=1"}


@pytest.mark.parametrize(
    "state",
    [
        "{",
        "[]",
        '{"format":1,"plain":{"a;b":[null,"x"]}}',
        '{"format":1,"added":{"A":[1]}}',
        '{"format":1,"added":{"A":[null]}}',
        '{"format":2}',
    ],
)
def test_a_damaged_or_newer_record_is_refused(state):
    with pytest.raises(EnvError, match="HOSTFIT_ENV_STATE"):
        undo({"HOSTFIT_ENV_STATE": state, "A": "x"})


@pytest.mark.parametrize(
    "triple", [("SET", "a b", "1"), ("PREPEND", "PATH", "/a:b"), ("PREPEND", "LD_PRELOAD", "/a b")]
)
def test_what_a_variable_cannot_hold_is_refused(triple):
    with pytest.raises(EnvError, match="cannot"):
        plan(triple)


def after_sourcing(program, shell, folder, environ, *codes):
    """Return our variables after each piece of code. LD_PRELOAD goes by another name."""
    lines = ["set -eu"] * (shell is not Shell.FISH)
    for at, code in enumerate(codes):
        (folder / f"code{at}").write_bytes(os.fsencode(code.replace("LD_PRELOAD", "NO_PRELOAD")))
        lines += [
            f"{'source' if shell is Shell.FISH else '.'} ./code{at}",
            f"/usr/bin/env -0 >env{at}",
        ]
    quiet = {Shell.FISH: ["--no-config"], Shell.ZSH: ["-f"]}.get(shell, [])
    command = [program(shell.value), *quiet, "-c", "\n".join(lines)]
    run = subprocess.run(
        command,
        env=environ | {"HOME": str(folder), "LANG": "C.UTF-8"},
        cwd=folder,
        capture_output=True,
    )
    assert (run.returncode, run.stderr, (folder / "pwned").exists()) == (0, b"", False)
    for at in range(len(codes)):
        text = os.fsdecode((folder / f"env{at}").read_bytes()).replace("NO_PRELOAD", "LD_PRELOAD")
        pairs = (each.partition("=")[::2] for each in text.split("\0"))
        yield {
            name: value
            for name, value in pairs
            if name in (*LISTS, *PLAIN, "HOSTFIT_ENV_STATE", "MKL_NUM_THREADS")
        }


@pytest.mark.parametrize("shell", [Shell.BASH, Shell.ZSH, Shell.DASH, Shell.FISH])
@settings(max_examples=40)
@given(first=PLANS, second=PLANS, environ=ENVIRONS)
def test_a_real_shell_ends_up_where_the_plan_says(
    program, tmp_path_factory, shell, first, second, environ
):
    folder, states, codes = tmp_path_factory.mktemp("shell"), [environ], []
    for each in (first, first, second, Plan()):
        transition = apply(each, states[-1])
        states.append(transition.after)
        codes.append(shell.code(transition))
    states += [first.applied_to(environ)] * 2
    codes += [shell.script(first)] * 2
    assert list(after_sourcing(program, shell, folder, environ, *codes)) == states[1:]


@pytest.mark.parametrize("shell", [Shell.DASH, Shell.FISH])
def test_a_launchers_own_folders_do_not_reach_the_shells_path(program, tmp_path, shell):
    applied = apply(plan(("PREPEND", "PATH", "/my kit")), {"PATH": "/launcher:/usr/bin"})
    codes = shell.code(applied), shell.code(undo(applied.after))
    states = after_sourcing(program, shell, tmp_path, {"PATH": "/usr/bin"}, *codes)
    assert [each["PATH"] for each in states] == ["/my kit:/usr/bin", "/usr/bin"]


@pytest.mark.parametrize("shell", [Shell.DASH, Shell.FISH])
def test_a_script_does_not_override_the_threads_that_it_meets(program, tmp_path, shell):
    for environ, expected in (({}, "8"), ({"OMP_NUM_THREADS": "1"}, None)):
        (state,) = after_sourcing(program, shell, tmp_path, environ, shell.script(thread_plan(8)))
        assert state.get("MKL_NUM_THREADS") == expected


def test_env_files_follow_their_readers_rules():
    ours = plan(("SET", "A", 'a "$b" \\c'), ("PREPEND", "PATH", "/kit"), ("SKIP", "B", ""))
    docker = docker_file(ours, {"PATH": "/this/shell"})
    assert docker.startswith('A=a "$b" \\c\nPATH=/kit:/usr/local/sbin:')
    assert docker.splitlines()[-1].startswith("# PATH: these paths or counts are those of the")
    assert systemd_file(ours, {}).startswith('A="a \\"\\$b\\" \\\\c"\nPATH="/kit:')
    with pytest.raises(EnvError, match="line break"):
        docker_file(plan(("SET", "A", "a\nB=c")), {})
