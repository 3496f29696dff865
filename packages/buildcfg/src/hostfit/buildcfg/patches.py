"""A *patch* is CMake code that corrects a project from outside, without editing it."""

from collections.abc import Callable

from hostfit.hwinfo import Toolkit

from . import gpus
from .dry_run import DryRun
from .profiles import Profile
from .tool import quote


def patch_for(
    profile: Profile, dry_run: DryRun, cuda: Toolkit | None, note: Callable[[str], None]
) -> str:
    """With `cuda`, targets that pin their own architectures get those of the configuration."""
    lines = [
        f"add_compile_options({quote(f'$<$<COMPILE_LANGUAGE:CXX>:SHELL:{text}>')})"
        for text in profile.cxx_options
    ]
    for target, detail in _pinning_targets(profile, dry_run, cuda).items() if cuda else ():
        note(f"The target {target} pins its CUDA architectures{detail}. They are replaced.")
        lines.append(
            'cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL set_property '
            f"TARGET {quote(target)} PROPERTY CUDA_ARCHITECTURES "
            "${CMAKE_CUDA_ARCHITECTURES})"
        )
    return "".join(f"{line}\n" for line in lines)


def _pinning_targets(profile: Profile, dry_run: DryRun, cuda: Toolkit) -> dict[str, str]:
    found, known = dict.fromkeys(profile.cuda_targets, ""), gpus.cuda_architectures(cuda)
    for call in dry_run.named("set_target_properties", "set_property"):
        targets, architectures = _pinned(call.args)
        if bad := gpus.rejected(architectures, known):
            found |= dict.fromkeys(targets, f", of which nvcc rejects {', '.join(bad)}")
    return found


def _pinned(args: list[str]) -> tuple[list[str], list[str]]:
    """Return the targets and the architectures of a call that sets CUDA_ARCHITECTURES."""
    if "CUDA_ARCHITECTURES" not in args[:-1]:
        return [], []
    at = args.index("CUDA_ARCHITECTURES")
    if "PROPERTIES" in args:
        return args[: args.index("PROPERTIES")], args[at + 1].split(";")
    targets = [each for each in args[1 : at - 1] if each != "APPEND"]
    return targets, ";".join(args[at + 1 :]).split(";")
