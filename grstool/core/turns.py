"""Let threads add to shared totals or tables in a fixed order, so that no result depends on timing."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from grstool.core.work import Work

Result = TypeVar("Result")


class Turn:
    """One task's place in the queue. It may touch a stripe of the totals once the task before has left it."""

    def __init__(self, before: "Turn | None" = None) -> None:
        self._before, self._left, self._moved = before, -1.0, threading.Condition()

    def enter(self, stripe: float) -> None:
        if before := self._before:
            with before._moved:
                before._moved.wait_for(lambda: before._left >= stripe)

    def leave(self, stripe: float) -> None:
        with self._moved:
            self._left = stripe
            self._moved.notify_all()

    @contextmanager
    def last(self) -> Iterator[list[Callable[[], Any]]]:
        """A step after all stripes. What it lists is then called, while the next task takes its own step."""
        afterwards: list[Callable[[], Any]] = []
        self.enter(math.inf)
        yield afterwards
        self.leave(math.inf)
        for call in afterwards:
            call()

    def finish(self) -> None:
        self.enter(math.inf)
        self._before = None
        self.leave(math.inf)


def in_turns(task: Callable[[Any, Turn], Result], items: Iterable[Any], work: Work) -> Iterator[Result]:
    def queued() -> Iterator[tuple[Any, Turn]]:
        turn = None
        for item in items:
            turn = Turn(turn)
            yield item, turn

    def run(entry: tuple[Any, Turn]) -> Result:
        try:
            return task(*entry)
        finally:
            entry[1].finish()

    return work.map(run, queued())
