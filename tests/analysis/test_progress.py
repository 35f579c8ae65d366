import os
import subprocess
import sys

import pytest

STALLS = """
import sys, time
from speechnorms.analysis import progress
progress.QUIET_S = progress.REDRAW_S = 0.05
for item in progress.counted("abc", "Stalling", unit="letter"):
    time.sleep(0.6 if item == "b" else 0)
    print(item, end="")
"""
SHOWN = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}


def run(code, environment=SHOWN, stderr=subprocess.PIPE):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True, check=True
    )


def test_a_log_gets_one_plain_line_during_a_slow_step():
    done = run(STALLS)
    [line] = done.stderr.splitlines()
    assert (line.partition(":")[0], done.stdout) == ("Stalling", "abc")


def test_a_terminal_is_redrawn_during_a_slow_step():
    pty = pytest.importorskip("pty", reason="needs a pseudo-terminal")
    screen, terminal = pty.openpty()
    sized = SHOWN | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    run(STALLS, sized, stderr=terminal)
    assert os.read(screen, 65536).count(b"1/3") >= 2
    os.close(screen)
    os.close(terminal)


def test_quick_work_and_work_turned_off_show_nothing():
    assert run(STALLS.replace("0.05", "60")).stderr == ""
    assert run(STALLS, SHOWN | {"TQDM_DISABLE": "1"}).stderr == ""


@pytest.mark.parametrize("loss", ["sys.stderr = None", "sys.stderr.close()"])
def test_work_goes_on_without_a_standard_error(loss):
    assert run(f"import sys; {loss}" + STALLS.replace("0.6", "0.15")).stdout == "abc"


def test_many_short_steps_are_one_wait():
    steps = """
import time
from speechnorms.analysis import progress
progress.QUIET_S, progress.REDRAW_S = 0.5, 0.02
for _ in range(8):
    with progress.working("Short"):
        time.sleep(0.1)
"""
    assert run(steps).stderr.startswith("Short")
