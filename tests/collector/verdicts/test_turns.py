import threading

from speechnorms.collector.verdicts.turns import Lane, Turns


def test_takes_that_have_stopped_go_first_and_the_rest_in_order():
    turns, gate, begun, order = Turns(1), threading.Event(), threading.Event(), []
    Lane(turns).submit(lambda: (begun.set(), gate.wait()))
    begun.wait()
    lanes = {name: Lane(turns) for name in "abcde"}
    jobs = {name: lane.submit(order.append, name) for name, lane in lanes.items()}
    lanes["d"].hurry()
    lanes["b"].hurry()
    jobs.pop("c").cancel()
    gate.set()
    for job in jobs.values():
        job.result(10)
    assert order == ["d", "b", "a", "e"]
