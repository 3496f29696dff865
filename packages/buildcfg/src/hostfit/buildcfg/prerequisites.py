"""What stands in the way of a build, collected so that one run can name it all."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hostfit.processes import BuildError


@dataclass(frozen=True)
class Problem:
    cause: str
    remedy: str
    kind: str = "other"  # such as package, library, submodule, toolkit, compiler or value
    name: str | None = None  # of what is missing or wrong

    def __str__(self) -> str:
        return f"- {self.cause}\n{self.remedy}".replace("\n", "\n  ")


class WrongRequest(BuildError):
    exit_status = 2


class MissingPrerequisites(BuildError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        count = len(self.problems)
        heading = f"{count} prerequisite{'s are' if count > 1 else ' is'} not met"
        super().__init__("\n".join([f"{heading}:", *map(str, self.problems)]))

    @classmethod
    def of(cls, find: Callable[[], object]) -> list[Problem]:
        """Return the problems that a search raises, so that they can be named with others."""
        try:
            find()
        except cls as error:
            return list(error.problems)
        return []


def check_program(name: str, purpose: str) -> list[Problem]:
    """Return the problem if a program is not on PATH."""
    if shutil.which(name):
        return []
    return [Problem(f"{name} is not on PATH. It is needed to {purpose}.", f"Install {name}.")]
