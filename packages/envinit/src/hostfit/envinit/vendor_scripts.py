"""Sources a vendor's script in a child bash, and takes only the variables that it changed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from hostfit.processes import Group

from .plan import Action, Change, EnvError, Plan, additions, entries, is_name

_TIMEOUT_SECONDS = 120
_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD")
# setvars.sh reads the positional arguments, and refuses to run if $0 is its own path.
_PROGRAM = """__hostfit_script=$1 __hostfit_folder=$2
set --
command -p env -0 >"$__hostfit_folder/before"
source "$__hostfit_script" || exit
command -p env -0 >"$__hostfit_folder/after"
"""


def script_plan(script: Path, environ: Mapping[str, str]) -> Plan:
    before, after = _source(script, environ)
    reason = f"set by {script}"
    changes = [
        change
        for name, value in after.items()
        if value != before.get(name) and is_name(name) and not name.startswith("__hostfit")
        if name not in _SHELLS_OWN
        for change in _changes(name, before.get(name, ""), value, reason)
    ]
    # It ends with 0 even when its components fail.
    if not changes:
        raise EnvError(f"{script} changed nothing. Source it by hand to see why.")
    why = f"{script} unsets it, but it is yours"
    changes += [Change(Action.SKIP, name, "", why) for name in before if name not in after]
    return Plan(tuple(changes))


def _changes(name: str, old: str, new: str, reason: str) -> list[Change]:
    had, has = entries(name, old), entries(name, new)
    is_list = name.endswith(("PATH", "_DIRS", "PRELOAD")) or (had and set(had) < set(has))
    # The empty entry of a new MANPATH stands for the system's pages.
    if not is_list or (name == "MANPATH" and not old) or (not had and "/" not in new):
        return [Change(Action.DEFAULT, name, new, reason)]
    return additions(name, had, [*dict.fromkeys(has)], reason)


def _source(script: Path, environ: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    bash = shutil.which("bash", path=f"{environ.get('PATH', '')}:{os.defpath}")
    if not bash:
        raise EnvError(f"{script} needs bash, which is not installed. Install bash.")
    # These would run the user's start-up file, or turn on `set -eu`, under which it fails.
    clean = {name: environ[name] for name in environ if name not in ("BASH_ENV", "SHELLOPTS")}
    with tempfile.TemporaryDirectory(prefix="hostfit-") as name, open(f"{name}/log", "wb") as log:
        child = Group([bash, "--norc", "-c", _PROGRAM, "hostfit", script, name], None, clean, log)
        try:
            ending = f"ended with status {child.wait(_TIMEOUT_SECONDS)}"
        except subprocess.TimeoutExpired:
            ending = f"did not end within {_TIMEOUT_SECONDS} seconds"
        finally:
            child.end()
        if not Path(name, "after").exists():
            said = Path(name, "log").read_text(errors="replace").strip().split("\n")[-6:]
            raise EnvError("\n  ".join([f"{script} {ending}:", *said]).rstrip(": \n"))
        return _variables(Path(name, "before")), _variables(Path(name, "after"))


def _variables(path: Path) -> dict[str, str]:
    pairs = (os.fsdecode(each).partition("=") for each in path.read_bytes().split(b"\0") if each)
    return {name: value for name, _, value in pairs}
