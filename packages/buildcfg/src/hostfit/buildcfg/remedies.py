"""Takes the options that a user has given already out of a remedy."""

import re
from collections.abc import Iterable
from dataclasses import replace

from .prerequisites import Problem


def without_given(problem: Problem, settings: Iterable[str], backends: Iterable[str]) -> Problem:
    given = {f"--set {name}": f"Check the value that you gave {name}." for name in settings}
    given |= {f"--backend {name}": "" for name in backends}
    repeated = [each for each in given if re.search(rf"{re.escape(each)}\b", problem.remedy)]
    if not repeated:
        return problem
    clauses = re.split(r", (?:or|and) |\.(?: |$)", problem.remedy)
    kept = (each for each in clauses if each and not any(option in each for option in repeated))
    sentences = [f"{each[0].upper()}{each[1:]}." for each in kept]
    return replace(
        problem, remedy=" ".join([*sentences, *(given[each] for each in repeated)]).strip()
    )
