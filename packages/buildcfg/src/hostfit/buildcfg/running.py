"""What a caller of buildcfg needs of the package that runs commands."""

from hostfit.processes import BuildError, Observer, run_command

__all__ = ["BuildError", "Observer", "run_command"]
