"""Chooses which candidate to try next. It knows nothing of compilers or devices.

After the first guesses, a model of the results so far picks from a *pool* of valid candidates. A
space that can be listed is the pool. In a larger one, the pool grows around good candidates.
"""

import math
import random
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from . import model

C = TypeVar("C", bound=Hashable)

_LEAST_TRIALS = 10  # random ones make up what the first guesses leave
_LEADERS = 3  # the pool holds the neighbours of this many of the best
_DARING = 2.0
_PATIENCE = 30  # trials with no new best, after which the search counts as stuck
_RESTART_SHARE = 8  # then one trial in this many starts anew, at random
_MEMORY = 300  # the model's cost grows fast with its trials, so it keeps only the best
_CLOSE = 1.25  # one that is slower than the best by more than this enters no final race


class Space(Protocol[C]):
    def starts(self) -> Iterable[C]:
        """Valid first guesses, the most promising first."""

    def listed(self) -> Iterable[C]:
        """All valid candidates, or some where there are too many."""

    def neighbours(self, candidate: C, /) -> Iterable[C]:
        """Valid candidates that differ from this one in one respect, if not all are listed."""

    def coordinates(self, candidate: C, /) -> Sequence[float]:
        """A number from about 0 to 1 for each parameter."""

    def group_of(self, candidate: C, /) -> Hashable:
        """The kind of candidate, such as a kernel's form."""


def propose(
    space: Space[C], times: Mapping[C, float], hints: Iterable[C] = (), seed: int = 0
) -> Iterator[C]:
    """Yield untried candidates until none is left. `hints` are valid ones that won elsewhere.

    The caller adds each one's time to `times` before asking for the next, infinite if it failed.
    """
    yield from (each for each in (*hints, *space.starts()) if each not in times)
    pool, rng, restarted = _Pool(space), random.Random(seed), list[C]()
    pool.add([*times, *space.listed()])
    while True:
        ranking = _ranking(times)
        pool.widen([*ranking[:_LEADERS], *restarted])
        if len(pool.places) <= len(times):
            pool.widen(times)
        if len(pool.places) <= len(times):
            return
        idle = len(times) - 1 - list(times).index(ranking[0]) if ranking else 0
        is_restart = idle >= _PATIENCE and idle % _RESTART_SHARE == 0
        if is_restart or len(times) < _LEAST_TRIALS or not ranking:
            choice = rng.choice([each for each in pool.places if each not in times])
            restarted = [choice] if is_restart else []
        else:
            # Its algebra must leave no threads spinning beside the kernel that is timed next.
            with _blas().limit(limits=1):
                choice = pool.most_promising(times)
        yield choice


class _Pool(Generic[C]):
    def __init__(self, space: Space[C]) -> None:
        self._space = space
        self.places: dict[C, int] = {}
        self._points = np.empty((0, 0))
        self._widened: set[C] = set()
        self._model: model.Model | None = None
        self._next_lesson = 20
        self._likeness: dict[C, model.Array] = {}  # of a tried candidate to each in the pool

    def add(self, candidates: Iterable[C]) -> None:
        if new := [each for each in dict.fromkeys(candidates) if each not in self.places]:
            self.places.update(zip(new, range(len(self.places), 1 << 62), strict=False))
            points = np.array([self._space.coordinates(each) for each in new], float)
            self._points = np.vstack([self._points, points]) if self._points.size else points
            self._likeness.clear()

    def widen(self, candidates: Iterable[C]) -> None:
        fresh = [each for each in candidates if each not in self._widened]
        self._widened.update(fresh)
        self.add(near for each in fresh for near in self._space.neighbours(each))

    def most_promising(self, times: Mapping[C, float]) -> C:
        tried = sorted(times, key=times.__getitem__)[:_MEMORY]
        places = [self.places[each] for each in tried]
        # Squares spread the fast ones out, and those are what the model must tell apart.
        scores = (times[tried[0]] / np.array([times[each] for each in tried])) ** 2
        scores -= scores.mean()
        self._model = self._model or model.Model(self._points.shape[1])
        if len(times) >= self._next_lesson:
            self._model.learn(self._points[places], scores)
            self._next_lesson = int(1.4 * len(times))
            self._likeness.clear()
        if new := [each for each in tried if each not in self._likeness]:
            rows = self._model.likeness(self._points[[self.places[e] for e in new]], self._points)
            self._likeness.update(zip(new, rows, strict=True))
        likeness = np.array([self._likeness[each] for each in tried])
        done = [self.places[each] for each in times]
        return list(self.places)[model.most_promising(likeness, places, scores, done, _DARING)]


def shortlist(space: Space[C], times: Mapping[C, float]) -> list[C]:
    """Return the entrants to a final race: each close group's best, then other close ones.

    One quiet moment can fill the top of the ranking with neighbours of a single candidate.
    """
    ranking = _ranking(times)
    close = [each for each in ranking if times[each] < _CLOSE * times[ranking[0]]]
    leaders = {space.group_of(each): each for each in reversed(close)}
    return sorted(close, key=lambda each: each not in leaders.values())


def _ranking(times: Mapping[C, float]) -> list[C]:
    return sorted((each for each in times if times[each] < math.inf), key=times.__getitem__)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
