import subprocess
import sys

LOST_IN_A_FINALISER = """
import signal, time
from speechnorms.analysis.interrupts import ctrl_c_kept

class Garbage:
    def __del__(self):
        raise KeyboardInterrupt

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with ctrl_c_kept():
        Garbage()
        for _ in range(1000):
            time.sleep(0.01)
except KeyboardInterrupt:
    print("stopped")
"""


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_work():
    run = subprocess.run(
        [sys.executable, "-c", LOST_IN_A_FINALISER], capture_output=True, text=True
    )
    assert (run.stdout, run.stderr) == ("stopped\n", "")
