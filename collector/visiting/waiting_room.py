"""How many speakers a node takes at once, and the line in which the others wait.

The waiting room lives in memory. It knows a visitor by their token, and their client by a number
that stands for its network. A classroom behind one address can use every free seat, but no client
counts for more than a third of any limit against the others, so one client's flood keeps nobody
else out.
"""

import math
import os
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable
from http import HTTPStatus
from itertools import takewhile
from typing import NamedTuple

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.limits import MAX_IN_LINE, MAX_NEW_VISITS_PER_MINUTE, MAX_SPEAKERS

ASK_AGAIN_S = 3
_SEAT_HELD_S = 90  # A seat is held this long after a call, which leaves time for the questions.
_WAITED_FOR_S = 75  # The line waits this long for a call, as a hidden tab asks only once a minute.
_PLACE_KEPT_S = 900  # A phone that slept keeps its place this long, while others go ahead.
_OVERLOADED_FOR_S = 30


class MustWait(RequestRefused):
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


class _Call(NamedTuple):
    client: int
    at_s: float


class WaitingRoom:
    """A node's seats and its line. Only newcomers wait: a visit that has begun always gets in."""

    def __init__(self, seats: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._seats, self._clock = seats, clock
        # These hold each visitor's last call: by its time inside, and by arrival in the line.
        self._inside: OrderedDict[int, _Call] = OrderedDict()
        self._line: dict[int, _Call] = {}
        self._entries: deque[_Call] = deque()
        self._overloaded_until_s = -math.inf
        self._lock = threading.Lock()

    def enter(self, token: str, client: int = 0) -> None:
        """Seat the visitor, or raise MustWait and keep their place while they keep asking."""
        visitor = hash(token)
        with self._lock:
            call = _Call(client, self._expire())
            if visitor in self._inside:
                return
            inside, ahead = self._inside.values(), self._waiting(call.at_s, before=visitor)
            is_overloaded = call.at_s < self._overloaded_until_s
            seats = math.ceil(self._seats / 3) if is_overloaded else self._seats
            n_claims = _load([*inside, *ahead], client, seats)
            per_minute = MAX_NEW_VISITS_PER_MINUTE
            if n_claims >= seats:
                cause = f"This server takes {seats} speakers at once."
                n_ahead = n_claims - _load(inside, client, seats)
            elif _load([*self._entries, *ahead], client, per_minute) >= per_minute:
                cause = f"This server starts at most {per_minute} visits a minute."
                n_ahead = _load(ahead, client, per_minute)
            else:
                self._line.pop(visitor, None)
                self._inside[visitor] = call
                self._entries.append(call)
                return
            line = self._line
            if visitor in line or _load(line.values(), client, MAX_IN_LINE) < MAX_IN_LINE:
                line[visitor] = call
            raise MustWait(cause, n_ahead + 1)

    def note_overload(self) -> None:
        """Offer only a third of the seats for a while, since real voices vary widely in cost."""
        self._overloaded_until_s = self._clock() + _OVERLOADED_FOR_S

    def touch(self, token: str, client: int = 0) -> None:
        with self._lock:
            self._inside[hash(token)] = _Call(client, self._clock())
            self._inside.move_to_end(hash(token))

    def leave(self, token: str) -> None:
        with self._lock:
            self._inside.pop(hash(token), None)
            self._line.pop(hash(token), None)

    def count(self) -> tuple[int, int]:
        """How many are inside, and how many wait."""
        with self._lock:
            now_s = self._expire()
            return len(self._inside), len(self._waiting(now_s))

    def _waiting(self, now_s: float, before: int | None = None) -> list[_Call]:
        earlier = takewhile(lambda item: item[0] != before, self._line.items())
        return [call for _, call in earlier if call.at_s > now_s - _WAITED_FOR_S]

    def _expire(self) -> float:
        now_s = self._clock()
        while self._inside and next(iter(self._inside.values())).at_s < now_s - _SEAT_HELD_S:
            self._inside.popitem(last=False)
        while self._entries and self._entries[0].at_s <= now_s - 60:
            self._entries.popleft()
        since_s = now_s - _PLACE_KEPT_S
        self._line = {who: call for who, call in self._line.items() if call.at_s > since_s}
        return now_s


def _load(calls: Iterable[_Call], client: int, limit: int) -> int:
    """Count all of this client's calls, and each other client's up to a third of the limit."""
    counts, share = Counter(call.client for call in calls), max(1, limit // 3)
    return counts.pop(client, 0) + sum(min(count, share) for count in counts.values())
