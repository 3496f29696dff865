from .conditions import Conditions
from .envfiles import docker_file, systemd_file
from .launch import launch, own_environ
from .libraries import preloading
from .parts import Part, parts_to_try
from .plan import Action, Change, EnvError, NoToolkit, Plan
from .planner import Choices, make_plan
from .presets import Preset, Role
from .profile_file import Profile
from .profiles import Profiles
from .shells import Shell
from .threads import thread_plan
from .toolkits import toolkit_plan
from .transition import Step, Transition, apply, undo

__all__ = [
    "Action",
    "Change",
    "Choices",
    "Conditions",
    "EnvError",
    "NoToolkit",
    "Part",
    "Plan",
    "Preset",
    "Profile",
    "Profiles",
    "Role",
    "Shell",
    "Step",
    "Transition",
    "apply",
    "docker_file",
    "launch",
    "make_plan",
    "own_environ",
    "parts_to_try",
    "preloading",
    "systemd_file",
    "thread_plan",
    "toolkit_plan",
    "undo",
]
