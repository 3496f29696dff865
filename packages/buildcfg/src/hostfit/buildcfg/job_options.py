"""What a user can ask of a build."""

from functools import partial
from pathlib import Path

from hostfit.datafiles.options import option, record, switch

jobs_option = partial(option, "Compilers at once. Default: what fits cores and memory.", "N")


@record
class ProjectOptions:
    TITLE = "The configuration"

    source: Path = option("The CMake project.", "DIR", default=Path("."))
    backend: str | None = option(
        "auto, cpu, cuda, rocm, oneapi, bang or kunlun. Default: what --set switches on.", "NAME"
    )
    set: tuple[str, ...] = option("A value for CMake.", "NAME=VALUE", default=())
    build_type: str | None = option("Debug, Release or another. Default: Release.", "TYPE")
    arch: str | None = option("GPU architectures, such as 80,90. Default: the GPUs'.", "LIST")
    portable: bool = switch("Build for any processor of this architecture, not just this one.")
    snapshot: Path | None = option("The machine to build for. Default: this one.", "PATH")
    profile: str | None = option("A profile, or none. Default: the one for this project.", "NAME")
    build_dir: Path | None = option("The build folder. Default: one for each configuration.", "DIR")
    cmake: Path | None = option("The CMake program. Default: hostfit's own.", "PATH")
    offline: bool = switch("Let the project download nothing.")


@record
class CheckOptions(ProjectOptions):
    tests: bool = switch("Include the project's tests, as build.run does.")
    no_tests: bool = switch("Switch the project's tests off.")


@record
class WriteOptions(ProjectOptions):
    TITLE = "What is written"

    config_cmake: bool = switch("Write config.cmake in the source folder, in place of presets.")
    no_presets: bool = switch("Write nothing in the source folder.")
    keep_going: bool = switch("Go on although build.check finds problems.")
    plan: bool = switch("Show the values, and change nothing.")


@record
class ConfigureOptions(WriteOptions, CheckOptions):
    pass


@record
class RunOptions(WriteOptions):
    jobs: int | None = jobs_option()
    no_tests: bool = switch("Switch the project's tests off, and run none.")
    only: str | None = option("Run only the tests whose names match. Default: all.", "REGEX")
    target: tuple[str, ...] = option(
        "Build only this target. Tests then run only with --only.", "NAME", default=()
    )
    install: Path | None = option("Install there, if no test fails.", "DIR")
