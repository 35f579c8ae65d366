"""Every command and its function, timed at three sizes; or every command under Ctrl-C.

python -m tests.benchmarks.interfaces DATA [--sizes small usual large] [--ways command function]
python -m tests.benchmarks.interfaces DATA --sizes usual --ways ctrl-c
python -m tests.benchmarks.interfaces DATA --steps review pay
python -m tests.benchmarks.interfaces DATA --parts clinical --sizes usual large
"""

import argparse
import os
import re
import shlex
import sys
import tempfile
from contextlib import ExitStack
from itertools import count, product
from pathlib import Path

from tests.benchmarks.interfaces import clinical_inputs, inputs
from tests.benchmarks.interfaces.steps import CLINICAL_STEPS, STEPS
from tests.benchmarks.interfaces.terminal import watch
from tests.collector.helpers import COMMAND, running
from tests.collector.prolific_double import ProlificDouble
from tests.docs.pages import FUNCTIONS

SIZES = {"small": (50, 20), "usual": (500, 200), "large": (5000, 2000)}  # speakers, recordings
PARTS = {"basic": (STEPS, inputs), "clinical": (CLINICAL_STEPS, clinical_inputs)}
SCRATCH = re.compile(r"\.[0-9a-f]{8}\.")
IMPORTS = {name: f"from {module} import {name}" for _, module, names in FUNCTIONS for name in names}


def command(step, folder, environment):
    run = watch([COMMAND, *shlex.split(step.command)], folder, environment, until="Ctrl-C")
    assert run.status == 0, run.output
    return f"{run.cost}, silent for at most {run.silence_s:.1f} s"


def function(step, folder, environment):
    """The first call in a new process, once its module is imported."""
    used = [IMPORTS[name] for name in re.findall(r"(\w+)\(", step.function) if name in IMPORTS]
    code = ["import os, time, pandas as pd", *used, "start = time.monotonic()", step.function]
    code += ["print(f'took {time.monotonic() - start:.2f}', flush=True)"]
    run = watch([sys.executable, "-c", "\n".join(code)], folder, environment)
    assert run.status == 0, run.output
    took_s = float(re.findall(r"took (\S+)", run.output)[-1])
    return f"{took_s:6.2f} s, silent for at most {run.silence_s:.1f} s with its imports"


def ctrl_c(step, folder, environment):
    """Later and later, until the command gets through. Names what the stopped runs left."""
    arguments, before = [COMMAND, *shlex.split(step.command)], set(folder.iterdir())
    stops_s, faults, left = [], set(), set()
    for attempt in count():
        run = watch(arguments, folder, environment, interrupt_s=0.3 * 1.35**attempt)
        if run.stop_s is not None:
            stops_s.append(run.stop_s)
        found = {
            "a traceback": "Traceback" in run.output,
            "a stray process": run.outlived,
            "a scratch file": any(SCRATCH.match(path.name) for path in folder.rglob(".*")),
        }
        for fault in filter(found.get, found):
            faults.add(f"{fault} at {run.wall_s:.1f} s")
            print(run.output[-1500:], file=sys.stderr)
        if run.status == 0 or run.stop_s is None:
            break
        left |= {path.name for path in set(folder.iterdir()) - before}
    return (
        f"{len(stops_s)} stops in at most {max(stops_s, default=0):.1f} s, then exit {run.status}; "
        f"left {sorted(left) or 'nothing'}; faults: {sorted(faults) or 'none'}"
    )


WAYS = {"command": command, "function": function, "ctrl-c": ctrl_c}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=["command", "function"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    names = [step.name for steps, _ in PARTS.values() for step in steps]
    parser.add_argument("--steps", nargs="+", choices=names)
    asked = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"  # for the servers; `watch` turns it on again
    os.environ["SPEECHNORMS_NO_MEASURE"] = "1"  # No server works beside a timed step.
    print(f"--help: {min(watch([COMMAND, '--help'], '.', {}).wall_s for _ in range(3)):.2f} s")
    for part, size, way in product(asked.parts, asked.sizes, asked.ways):
        steps, made_by = PARTS[part]
        if not (steps := [each for each in steps if each.name in (asked.steps or names)]):
            continue
        n_speakers, n_takes = SIZES[size]
        if part == "clinical":
            n_takes = max(n_takes, SIZES["usual"][1])  # A network needs so many.
        print(f"\n{part}, {size}, {way}: {n_speakers} speakers, {n_takes} recordings")
        with tempfile.TemporaryDirectory() as scratch, ProlificDouble() as double:
            folder = Path(scratch)
            made_by.write_inputs(folder, asked.data, n_speakers, n_takes)
            inputs.fill_double(double, n_speakers // 2 if part == "clinical" else n_speakers)
            for step in steps:
                with ExitStack() as stack:
                    if step.serves:
                        _, url, _ = stack.enter_context(
                            running("serve", folder / step.serves, "--port", 0)
                        )
                        step = step._replace(
                            command=step.command.format(url=url),
                            function=step.function.format(url=url),
                        )
                    print(
                        f"{step.name:22}{WAYS[way](step, folder, double.environment)}", flush=True
                    )


if __name__ == "__main__":
    main()
