"""How many speakers a node takes at once, and the line in which the others wait.

It lives in memory and knows visitors by their tokens alone. No address is looked at, so a
classroom behind one gets in as anybody does.
"""

import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from http import HTTPStatus
from itertools import takewhile

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.visiting.limits import (
    MAX_IN_LINE,
    MAX_NEW_VISITS_PER_MINUTE,
    MAX_SPEAKERS,
)
from speechnorms.collector.visiting.refusal import Refusal

ASK_AGAIN_S = 3
_SEAT_HELD_S = 90  # after a speaker's last call: long enough to answer the questions
_WAITED_FOR_S = 75  # in the line, after the last call: a hidden tab may ask only once a minute
_PLACE_KEPT_S = 900  # for a phone that slept, while those behind it go ahead


class MustWait(Refusal):
    def __init__(self, cause: str, place: int) -> None:
        message = f"{cause} You are number {place} in line. Ask again in {ASK_AGAIN_S} s."
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, "wait", message)
        self.place = place


def configured_seats() -> int:
    typed = os.environ.get("SPEECHNORMS_MAX_SPEAKERS", "").strip() or str(MAX_SPEAKERS)
    if not typed.isdecimal() or not int(typed):
        raise SpeechnormsError(
            f"SPEECHNORMS_MAX_SPEAKERS is {typed!r}. Set a whole number above 0, or leave it out."
        )
    return int(typed)


class Door:
    """Only a new visit ever waits. Someone who has begun always gets back in."""

    def __init__(self, seats: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._seats, self._clock = seats, clock
        self._inside: OrderedDict[int, float] = OrderedDict()  # last heard from, earliest first
        self._line: dict[int, float] = {}  # last heard from, in order of arrival
        self._entered_s: deque[float] = deque()
        self._lock = threading.Lock()

    def enter(self, token: str) -> None:
        """Raises MustWait, and keeps the visitor's place for as long as they keep asking."""
        visitor = hash(token)
        with self._lock:
            now_s = self._sweep()
            if visitor in self._inside:
                return
            ahead = self._n_waiting(now_s, before=visitor)
            if len(self._inside) + ahead >= self._seats:
                cause = f"This server takes {self._seats} speakers at once."
            elif len(self._entered_s) + ahead >= MAX_NEW_VISITS_PER_MINUTE:
                cause = f"This server starts at most {MAX_NEW_VISITS_PER_MINUTE} visits a minute."
            else:
                self._line.pop(visitor, None)
                self._inside[visitor] = now_s
                self._entered_s.append(now_s)
                return
            if visitor in self._line or len(self._line) < MAX_IN_LINE:
                self._line[visitor] = now_s
            raise MustWait(cause, ahead + 1)

    def heard_from(self, token: str) -> None:
        with self._lock:
            self._inside[hash(token)] = self._clock()
            self._inside.move_to_end(hash(token))

    def leave(self, token: str) -> None:
        with self._lock:
            self._inside.pop(hash(token), None)
            self._line.pop(hash(token), None)

    def count(self) -> tuple[int, int]:
        """How many are inside, and how many wait."""
        with self._lock:
            now_s = self._sweep()
            return len(self._inside), self._n_waiting(now_s)

    def _n_waiting(self, now_s: float, before: int | None = None) -> int:
        earlier = takewhile(lambda who: who != before, self._line)
        return sum(self._line[who] > now_s - _WAITED_FOR_S for who in earlier)

    def _sweep(self) -> float:
        now_s = self._clock()
        while self._inside and next(iter(self._inside.values())) < now_s - _SEAT_HELD_S:
            self._inside.popitem(last=False)
        while self._entered_s and self._entered_s[0] <= now_s - 60:
            self._entered_s.popleft()
        self._line = {who: at_s for who, at_s in self._line.items() if at_s > now_s - _PLACE_KEPT_S}
        return now_s
