import secrets

import pytest
import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.collector.limits import MAX_IN_LINE, MAX_NEW_VISITS_PER_MINUTE
from speechnorms.collector.serving.server import Server
from speechnorms.collector.visiting.waiting_room import MustWait, WaitingRoom
from speechnorms.collector.web import create_app
from tests.collector.helpers import bearer
from tests.collector.stored import all_stored


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


def place(waiting_room, token, client=0):
    try:
        waiting_room.enter(token, client)
    except MustWait as wait:
        return wait.place
    return 0


def test_a_freed_seat_goes_to_the_first_in_line_whoever_asks_first():
    waiting_room = WaitingRoom(1)
    assert [place(waiting_room, who) for who in "abc"] == [0, 1, 2]
    waiting_room.leave("a")
    assert [place(waiting_room, who) for who in "dcbc"] == [3, 2, 0, 1]


def test_an_overloaded_node_offers_a_third_of_its_seats_for_a_while():
    clock = Clock()
    waiting_room = WaitingRoom(6, clock)
    waiting_room.note_overload()
    assert [place(waiting_room, who) for who in "abcd"] == [0, 0, 1, 2]
    clock.now_s = 30
    assert [place(waiting_room, who) for who in "cd"] == [0, 0]


def test_those_who_walk_away_hold_nobody_up_for_long():
    clock = Clock()
    waiting_room = WaitingRoom(1, clock)
    assert [place(waiting_room, who) for who in "abc"] == [0, 1, 2]
    places = []
    for clock.now_s in range(3, 120, 3):
        places.append(place(waiting_room, "c"))
    assert sorted(set(places), key=places.index) == [2, 1, 0]


def test_a_hidden_tab_that_asks_once_a_minute_is_not_passed():
    clock = Clock()
    waiting_room = WaitingRoom(1, clock)
    assert [place(waiting_room, who) for who in "abc"] == [0, 1, 2]
    waiting_room.leave("a")
    clock.now_s = 61
    assert [place(waiting_room, who) for who in "cb"] == [2, 0]


def test_a_phone_that_slept_has_its_place_back():
    clock = Clock()
    waiting_room = WaitingRoom(1, clock)
    assert [place(waiting_room, who) for who in "abc"] == [0, 1, 2]
    clock.now_s = 600
    waiting_room.touch("a")
    assert [place(waiting_room, who) for who in "cbc"] == [1, 1, 2]


def test_a_speaker_at_work_keeps_their_seat():
    clock = Clock()
    waiting_room = WaitingRoom(1, clock)
    waiting_room.enter("a")
    for clock.now_s in range(0, 600, 10):
        waiting_room.touch("a")
        assert place(waiting_room, "b") == 1


def test_new_visits_past_the_minutes_limit_wait_for_the_next():
    clock = Clock()
    waiting_room = WaitingRoom(10_000, clock)
    for number in range(MAX_NEW_VISITS_PER_MINUTE):
        waiting_room.enter(str(number))
    with pytest.raises(MustWait, match=f"at most {MAX_NEW_VISITS_PER_MINUTE} visits a minute"):
        waiting_room.enter("late")
    clock.now_s = 61
    assert place(waiting_room, "late") == 0


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcdefg"))), st.integers(1, 4))
def test_no_more_are_let_in_than_there_are_seats_and_no_seat_stays_empty(steps, seats):
    waiting_room, inside, asked = WaitingRoom(seats), set(), set()
    for enters, who in steps:
        if enters:
            asked.add(who)
            inside |= {who} if place(waiting_room, who) == 0 else set()
        elif who in inside:
            waiting_room.leave(who)
            inside, asked = inside - {who}, asked - {who}
        assert len(inside) <= seats
    assert sum(place(waiting_room, who) == 0 for who in asked) == min(seats, len(asked))


def test_a_flood_that_holds_every_seat_and_the_whole_line_keeps_nobody_else_out():
    waiting_room, flood = WaitingRoom(6, Clock()), 1
    places = [
        place(waiting_room, f"flood {number}", flood) for number in range(6 + MAX_IN_LINE + 1)
    ]
    assert (places.count(0), waiting_room.count()) == (6, (6, MAX_IN_LINE))
    # The flood counts for two of the six seats.
    assert [place(waiting_room, who, ord(who)) for who in "abcdef"] == [0, 0, 0, 0, 1, 2]
    waiting_room.leave("a")
    assert place(waiting_room, "flood 6", flood) == 1
    assert [place(waiting_room, who, ord(who)) for who in "fe"] == [2, 0]


def test_a_flood_of_short_visits_does_not_use_up_another_client_s_minute():
    waiting_room = WaitingRoom(6, Clock())
    for number in range(MAX_NEW_VISITS_PER_MINUTE):
        waiting_room.enter(str(number), 1)
        waiting_room.leave(str(number))
    assert (place(waiting_room, "same", 1), place(waiting_room, "other", 2)) == (1, 0)


def test_a_classroom_keeps_its_turn_among_strangers():
    waiting_room = WaitingRoom(6, Clock())
    line = [(f"early {n}", n) for n in range(6)] + [(f"pupil {n}", 99) for n in range(2)]
    line += [(f"late {n}", 10 + n) for n in range(6)]
    assert [place(waiting_room, *who) for who in line] == [0] * 6 + list(range(1, 9))
    waiting_room.leave("early 0")
    waiting_room.leave("early 1")
    admitted = [token for token, client in line[:5:-1] if place(waiting_room, token, client) == 0]
    assert admitted == ["pupil 1", "pupil 0"]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 20)), max_size=12))
def test_however_clients_crowd_in_there_are_at_most_twice_as_many_as_seats(bursts):
    waiting_room = WaitingRoom(9, Clock())
    for burst, (client, size) in enumerate(bursts):
        for number in range(size):
            place(waiting_room, f"{burst} {number}", client)
    assert min(9, sum(size for _, size in bursts)) <= waiting_room.count()[0] <= 18


def test_clients_are_told_apart_behind_a_proxy(study, whisper, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_MAX_SPEAKERS", "3")

    def status(forwarded_for):
        headers = bearer(secrets.token_hex(24))
        return urllib3.request(
            "PUT",
            f"{server.url}/api/visit",
            json={"consent": study.consent_digest},
            headers=headers | {"X-Forwarded-For": forwarded_for},
            retries=False,
        ).status

    with Server(study.folder, port=0, recogniser=whisper) as server:
        one_network = [f"192.0.2.{n}, 2001:db8:1:{n}::1" for n in range(4)]
        assert list(map(status, one_network)) == [200, 200, 200, 429]
        assert status("198.51.100.7") == 200
    assert b"198.51.100.7" not in all_stored(study)


def test_a_client_that_connects_directly_cannot_name_its_own_address(study, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_MAX_SPEAKERS", "3")
    client = create_app(study.folder).test_client()
    client.environ_base["REMOTE_ADDR"] = "1.2.3.4"
    statuses = [
        client.put(
            "/api/visit",
            json={"consent": study.consent_digest},
            headers={"Authorization": f"Bearer {n:032}", "X-Forwarded-For": f"192.0.2.{n}"},
        ).status_code
        for n in range(4)
    ]
    assert statuses == [200, 200, 200, 429]
