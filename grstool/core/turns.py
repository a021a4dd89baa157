"""Let threads add to shared totals or tables in a fixed order, so that no result depends on timing."""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from grstool.core.work import Work


class Turn:
    """One task's place in the queue. It may touch a stripe of the totals once the task before has left it."""

    def __init__(self, before: Turn | None = None) -> None:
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


type _Queued[Result] = tuple[Callable[[], Result], Turn, weakref.finalize]


def in_turns[Item, Result](task: Callable[[Item, Turn], Result], items: Iterable[Item], work: Work) -> Iterator[Result]:
    def queued() -> Iterator[_Queued[Result]]:
        turn = None
        for item in items:
            turn = Turn(turn)
            call = partial(task, item, turn)
            # Ctrl-C may cancel a task before it starts. Once it is dropped, the next must not wait for its turn.
            yield call, turn, weakref.finalize(call, turn.leave, math.inf)

    def run(entry: _Queued[Result]) -> Result:
        call, turn, if_dropped = entry
        if_dropped.detach()  # Python would ignore a signal that came while it ran
        try:
            return call()
        finally:
            turn.finish()

    return work.map(run, queued())
