"""Running a program at a terminal, as a user watches it. POSIX only."""

import os
import pty
import select
import signal
import subprocess
import termios
import time
from dataclasses import dataclass
from itertools import pairwise

import psutil


@dataclass
class Run:
    output: str
    status: int
    wall_s: float
    cpu_s: float  # of the program and the processes that it waited for
    silence_s: float  # the longest in which nothing was shown
    peak_mb: float  # of all its processes together, sampled
    stop_s: float | None  # from Ctrl-C to the end
    outlived: bool  # whether another process kept the terminal two seconds after the end

    @property
    def cost(self):
        return f"{self.wall_s:6.1f} s {self.cpu_s:6.1f} s of CPU {self.peak_mb:6.0f} MB"


def watch(arguments, folder, environment, *, interrupt_s=float("inf"), until=None):
    """Ctrl-C comes after `interrupt_s`, or when `until` is shown, which then ends the timing."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    moments, output, pressed = [time.monotonic()], "", None
    before = os.times()
    process = subprocess.Popen(
        arguments,
        cwd=folder,
        env={k: v for k, v in os.environ.items() if k != "TQDM_DISABLE"} | environment,
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    )
    os.close(terminal)
    peak_mb, sampled = 0.0, 0.0
    while process.poll() is None:
        if time.monotonic() - sampled > 0.2:
            peak_mb, sampled = max(peak_mb, _held_mb(process.pid)), time.monotonic()
        if shown := _read(screen, 0.01):
            output += shown
            moments.append(time.monotonic())
        is_due = time.monotonic() - moments[0] > interrupt_s or (until and until in output)
        if is_due and not pressed:
            pressed = time.monotonic()
            os.killpg(process.pid, signal.SIGINT)
    end, after = time.monotonic(), os.times()
    while shown := _read(screen, 2):
        output += shown
    os.close(screen)
    timed_until = pressed or end
    moments = [*(moment for moment in moments if moment < timed_until), timed_until]
    return Run(
        output=output,
        status=process.returncode,
        wall_s=timed_until - moments[0],
        cpu_s=sum(after[2:4]) - sum(before[2:4]),
        silence_s=max(later - earlier for earlier, later in pairwise(moments)),
        peak_mb=peak_mb,
        stop_s=pressed and end - pressed,
        outlived=shown == "",
    )


def _held_mb(pid):
    try:
        parent = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [parent, *parent.children(True)]) / 2**20
    except psutil.NoSuchProcess:
        return 0


def _read(screen, wait_s):
    """Empty if nothing came, and None once no process holds the terminal."""
    try:
        ready = select.select([screen], [], [], wait_s)[0]
        return os.read(screen, 65536).decode(errors="replace") if ready else ""
    except OSError:
        time.sleep(0.005)
        return None
