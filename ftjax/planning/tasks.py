"""Planning steps as generators, so that the solves of many candidates run as one batch.

A task yields the calls that it needs and is sent their results. It reads as the plain sequence
of steps for one candidate, and `together` interleaves any number of them.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ftjax.targeting.solve import Solution
from ftjax.targeting.transcription import Propagator

T = TypeVar("T")


class Call(NamedTuple):
    """One `job` for `function(setting, jobs)`, which gives a result for each."""

    function: Callable[[Propagator, list[Any]], list[Any]]
    job: Any


Task: TypeAlias = Generator[list[Call], list[Any], T]


def call(function: Callable[[Propagator, list[Any]], list[T]], job: Any) -> Task[T]:
    """The task that makes one call."""
    (result,) = yield [Call(function, job)]
    return result


def together(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """The task that runs `tasks` side by side, and returns their results in order."""
    running = dict(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    replies: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = running[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        if not asked:
            return results
        answers = iter((yield [each for calls in asked.values() for each in calls]))
        replies = {index: [next(answers) for _ in calls] for index, calls in asked.items()}


# A NaN marks a route that does not exist, such as one after an impact, and is no cause for alarm.
@np.errstate(invalid="ignore", divide="ignore")
def run(task: Task[T], setting: Propagator) -> tuple[T, Counter[str]]:
    """The task's result, and counts of the solver's work."""
    counts: Counter[str] = Counter()
    answers: Any = None
    while True:
        try:
            calls = task.send(answers)
        except StopIteration as finished:
            return finished.value, counts
        results = {
            function: iter(
                function(setting, [each.job for each in calls if each.function is function])
            )
            for function in dict.fromkeys(each.function for each in calls)
        }
        answers = [next(results[each.function]) for each in calls]
        for found in (each.found for each in answers if isinstance(each, Solution)):
            counts.update(
                solves=1, iterations=int(found.iterations), jacobians=int(found.evaluations)
            )
