"""Files of variables for Docker's --env-file and systemd's EnvironmentFile."""

import re
from collections.abc import Mapping

from .plan import Action, EnvError, Plan
from .threads import AS_ASKED

# Neither reader expands variables, and this shell's PATH means nothing in an image or a service.
_STANDARD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def docker_file(plan: Plan, environ: Mapping[str, str]) -> str:
    """Docker takes all that follows the = as it is."""
    values = _values(plan, environ)
    for name, value in values.items():
        if re.search("[\r\n]", value):
            raise EnvError(
                f"{name} holds a line break, which Docker's env file cannot. "
                "Take it out, or use --format script."
            )
    return "".join(f"{name}={value}\n" for name, value in values.items()) + _remark(plan)


def systemd_file(plan: Plan, environ: Mapping[str, str]) -> str:
    values = _values(plan, environ)
    escaped = {name: re.sub(r'(["\\`$])', r"\\\1", value) for name, value in values.items()}
    return "".join(f'{name}="{value}"\n' for name, value in escaped.items()) + _remark(plan)


def machine_warnings(plan: Plan) -> list[str]:
    """A file is often used on another machine than the one that wrote it."""
    names = dict.fromkeys(
        each.name
        for each in plan.changes
        if each.action is not Action.SKIP
        if "/" in each.value
        or each.name == "OMP_PLACES"
        or (each.name.endswith("_NUM_THREADS") and not each.reason.endswith(AS_ASKED))
    )
    text = (
        f"{', '.join(names)}: these paths or counts are those of the machine that this file was "
        "made for. On any other, start the program with `hostfit env.run --` instead."
    )
    return [text] if names else []


def _remark(plan: Plan) -> str:
    return "".join(f"# {text}\n" for text in machine_warnings(plan))


def _values(plan: Plan, environ: Mapping[str, str]) -> dict[str, str]:
    after = plan.applied_to({**environ, "PATH": _STANDARD_PATH})
    return {each.name: after[each.name] for each in plan.changes if each.action is not Action.SKIP}
