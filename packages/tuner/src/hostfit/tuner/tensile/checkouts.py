"""Where rocBLAS and Tensile come from: a folder that the user names, or a shallow git fetch."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostfit.buildcfg import BuildError, run_command

from ..errors import TunerError

LOGIC = "library/src/blas3/Tensile/Logic"
TUNER = "Tensile/bin/Tensile"
CREATE_LIBRARY = "Tensile/bin/TensileCreateLibrary"

# The ROCm/rocm-libraries monorepo holds both projects.
_ROCBLAS_PLACES = ("", "projects/rocblas")
_TENSILE_PLACES = ("", "shared/tensile")
LOGIC_ONLY = [f"{place}/{name}" for place in _ROCBLAS_PLACES for name in (LOGIC, "tensile_tag.txt")]

_OURS = ".git/hostfit-checkout"


@dataclass(frozen=True)
class Remote:
    url: str
    revision: str  # a branch, a tag or a commit
    only: Sequence[str] = ()  # sparse-checkout patterns; none means everything


def find_rocblas(checkout: Path) -> Path | None:
    """Return the root of rocBLAS in a checkout."""
    roots = (checkout / place for place in _ROCBLAS_PLACES)
    return next((root for root in roots if (root / LOGIC / "asm_full").is_dir()), None)


def find_tensile(checkout: Path) -> Path | None:
    roots = (checkout / place for place in _TENSILE_PLACES)
    return next((root for root in roots if (root / CREATE_LIBRARY).is_file()), None)


def pinned_tensile(rocblas: Path) -> str | None:
    """Return the Tensile revision that this rocBLAS is built with."""
    path = rocblas / "tensile_tag.txt"
    return path.read_text(errors="replace").strip() or None if path.is_file() else None


def tensile_beside(rocblas: Path) -> Path | None:
    """Return the Tensile of the monorepo that holds this rocBLAS."""
    is_inside = rocblas.as_posix().endswith(f"/{_ROCBLAS_PLACES[1]}")
    return find_tensile(rocblas.parents[1]) if is_inside else None


def commit_of(root: Path) -> str | None:
    """Return the commit of a project's checkout, marked if its tracked files were edited."""
    tops = [root, *(root.parents[1:2] if root.parent.name in ("projects", "shared") else ())]
    if not any((top / ".git").exists() for top in tops):
        return None
    try:
        git = ["git", "--no-optional-locks", "-C", str(root)]
        commit = run_command([*git, "rev-parse", "HEAD"], environ=_environ()).strip()
        edits = run_command([*git, "status", "--porcelain", "-uno", "."], environ=_environ())
    except BuildError:
        return None
    return f"{commit}-edited" if edits.strip() else commit


def _environ() -> dict[str, str]:
    # Inside a git hook, variables such as GIT_DIR would point git at another repository.
    local = run_command(["git", "rev-parse", "--local-env-vars"]).split()
    environ = {name: value for name, value in os.environ.items() if name not in local}
    return environ | {"GIT_TERMINAL_PROMPT": "0"}


def is_users_own(folder: Path) -> bool:
    """Tell whether a folder that hostfit would fetch into was filled by someone else."""
    return any(path.name != ".git" for path in folder.glob("*")) and not (folder / _OURS).exists()


def fetch(remote: Remote, folder: Path, log: Callable[[str], None]) -> None:
    """Check out one revision in `folder`. Safe to repeat after a failure."""
    environ = _environ()

    def git(*arguments: str) -> str:
        return run_command(["git", "-C", folder, *arguments], log=log, environ=environ)

    folder.mkdir(parents=True, exist_ok=True)
    git("init", "--quiet")
    (folder / _OURS).touch()
    url = str(Path(remote.url).absolute()) if os.path.exists(remote.url) else remote.url
    git("config", "--", "remote.origin.url", url)
    git("sparse-checkout", *(("set", "--no-cone", *remote.only) if remote.only else ("disable",)))
    partial = ["--filter=blob:none"] if remote.only else []
    revision = "FETCH_HEAD"
    try:
        git("fetch", "--depth=1", *partial, "--", "origin", remote.revision)
    except BuildError as error:
        if not re.fullmatch(r"[0-9a-fA-F]{4,40}", remote.revision):
            raise TunerError(f"cannot fetch {remote.revision} from {url}: {error}") from error
        # Servers do not resolve a shortened commit, and some refuse a whole one: take the history.
        deepen = ["--unshallow"] if (folder / ".git/shallow").exists() else []
        git("fetch", *deepen, *partial, "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*")
        revision = f"{remote.revision}^{{commit}}"
    git("checkout", "--quiet", "--detach", revision)
