import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.collector.visiting.door import Door, MustWait
from speechnorms.collector.visiting.limits import MAX_NEW_VISITS_PER_MINUTE


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


def place(door, token):
    try:
        door.enter(token)
    except MustWait as wait:
        return wait.place
    return 0


def test_a_freed_seat_goes_to_the_first_in_line_whoever_asks_first():
    door = Door(1)
    assert [place(door, who) for who in "abc"] == [0, 1, 2]
    door.leave("a")
    assert [place(door, who) for who in "dcbc"] == [3, 2, 0, 1]


def test_those_who_walk_away_hold_nobody_up_for_long():
    clock = Clock()
    door = Door(1, clock)
    assert [place(door, who) for who in "abc"] == [0, 1, 2]
    places = []
    for clock.now_s in range(3, 120, 3):
        places.append(place(door, "c"))
    assert sorted(set(places), key=places.index) == [2, 1, 0]


def test_a_hidden_tab_that_asks_once_a_minute_is_not_passed():
    clock = Clock()
    door = Door(1, clock)
    assert [place(door, who) for who in "abc"] == [0, 1, 2]
    door.leave("a")
    clock.now_s = 61
    assert [place(door, who) for who in "cb"] == [2, 0]


def test_a_phone_that_slept_has_its_place_back():
    clock = Clock()
    door = Door(1, clock)
    assert [place(door, who) for who in "abc"] == [0, 1, 2]
    clock.now_s = 600
    door.heard_from("a")
    assert [place(door, who) for who in "cbc"] == [1, 1, 2]


def test_a_speaker_at_work_keeps_their_seat():
    clock = Clock()
    door = Door(1, clock)
    door.enter("a")
    for clock.now_s in range(0, 600, 10):
        door.heard_from("a")
        assert place(door, "b") == 1


def test_new_visits_past_the_minutes_limit_wait_for_the_next():
    clock = Clock()
    door = Door(10_000, clock)
    for number in range(MAX_NEW_VISITS_PER_MINUTE):
        door.enter(str(number))
    with pytest.raises(MustWait, match=f"at most {MAX_NEW_VISITS_PER_MINUTE} visits a minute"):
        door.enter("late")
    clock.now_s = 61
    assert place(door, "late") == 0


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcdefg"))), st.integers(1, 4))
def test_no_more_are_let_in_than_there_are_seats_and_no_seat_stays_empty(steps, seats):
    door, inside, asked = Door(seats), set(), set()
    for enters, who in steps:
        if enters:
            asked.add(who)
            inside |= {who} if place(door, who) == 0 else set()
        elif who in inside:
            door.leave(who)
            inside, asked = inside - {who}, asked - {who}
        assert len(inside) <= seats
    assert sum(place(door, who) == 0 for who in asked) == min(seats, len(asked))
