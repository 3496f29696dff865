from .cache import enabled_options
from .compilers import Compiler, find_c_compiler, run_compiler
from .gpus import cuda_settings, rocm_llvm
from .options import Option
from .planner import plan
from .prerequisites import MissingPrerequisites, Problem, check_program
from .profiles import Backend, Profile
from .project import Build, TestRun, job_count, progress_of
from .request import Configuration, Knowledge, Request
from .running import BuildError, Observer, run_command
from .sources import Tree
from .tool import CMake
from .workspace import Workspace

__all__ = [
    "Backend",
    "Build",
    "BuildError",
    "CMake",
    "Compiler",
    "Configuration",
    "Knowledge",
    "MissingPrerequisites",
    "Observer",
    "Option",
    "Problem",
    "Profile",
    "Request",
    "TestRun",
    "Tree",
    "Workspace",
    "check_program",
    "cuda_settings",
    "enabled_options",
    "find_c_compiler",
    "job_count",
    "plan",
    "progress_of",
    "rocm_llvm",
    "run_command",
    "run_compiler",
]
