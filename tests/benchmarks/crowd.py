"""How many speakers one server holds, what a visit costs it, and whether its memory stays flat.

    python -m tests.benchmarks.crowd hold 50 200    # about 5 minutes for each number that it holds
    python -m tests.benchmarks.crowd cost
    python -m tests.benchmarks.crowd real --data FOLDER    # the cost on recordings of people
    python -m tests.benchmarks.crowd baseline       # the cost of upload-then-transcribe
    python -m tests.benchmarks.crowd memory

With `--release`, the released server is measured first, by this same file. The simulated speakers
run on the same cores as the server. They all arrive in the same moment.
"""

import argparse
import io
import json
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import soundfile
import urllib3
from faster_whisper import WhisperModel
from sqlalchemy import func, select, update

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.collector.models import Speaker, Take
from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.verdicts import duplicates
from tests.benchmarks.takes import Material, good_take
from tests.benchmarks.waiting import MICROPHONE_HZ, baseline_server
from tests.collector.helpers import eventually, running

_IS_RELEASE = find_spec("speechnorms.collector.runtime") is None
if _IS_RELEASE:
    from speechnorms.collector.site import opened as open_study
    from speechnorms.collector.verdicts.catch_up import UNFILED
else:
    from speechnorms.collector.runtime import open_study
    from speechnorms.collector.verdicts.backlog import UNFILED

_FIRST_SEED = 100  # The checks were developed with the first few voices.


@contextmanager
def warm_server(study):
    with running("serve", study.folder, "--port", 0) as (process, url, _):
        while rehearse(
            study.folder, url, speakers=1, fast=True, first_seed=9999
        ).takes_checked_later:
            pass
        caught_up(study)
        yield psutil.Process(process.pid), url


def caught_up(study):
    """Seconds until every take is filed and checked."""
    started_s = time.monotonic()
    with open_study(study.folder) as (session, _):

        def is_done():
            session.rollback()
            owed = [UNFILED, [Take.check_due_at.is_not(None)]]
            return not any(session.scalar(select(func.count()).where(*each)) for each in owed)

        eventually(is_done, 3600)
    return time.monotonic() - started_s


def cpu_s(process):
    """The time of the process, and of any that it has started."""
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))


def prepared_voices(study, n_voices):
    """Have all speakers share a few voices, whose takes are synthesised before the clock starts."""
    perform = cache(Voice.perform)

    def shared(voice, prompt, rate_hz, *_):
        return perform(Voice.random(_FIRST_SEED + voice.seed % n_voices), prompt, rate_hz)

    for seed in range(n_voices):
        for task in study.tasks:
            for rate_hz in (44_100, 48_000):
                shared(Voice.random(seed), task.prompt, rate_hz)
    return mock.patch.object(Voice, "perform", shared)


def hold(folder, *numbers):
    for speakers in numbers or [50]:
        study = create_study(folder / str(speakers))
        with prepared_voices(study, min(speakers, 16)), warm_server(study) as (server, url):
            started_s, used_s, own_s = time.monotonic(), cpu_s(server), time.process_time()
            done = rehearse(study.folder, url, speakers=speakers, at_once=speakers)
            print(
                f"{done}\n  took {time.monotonic() - started_s:.0f} s; simulating a speaker took "
                f"{(time.process_time() - own_s) / speakers:.2f} s of CPU",
                flush=True,
            )
            print(
                f"  caught up {caught_up(study):.0f} s later; "
                f"{(cpu_s(server) - used_s) / speakers:.2f} s of CPU a visit; "
                f"{server.memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )


def cost(folder, speakers=8):
    """The checks, storing, filing, the search for repeated audio and the microphone test."""
    for template in ("quick", "clac"):
        study = create_study(folder / template, template=template)
        with warm_server(study) as (server, url):
            used_s = cpu_s(server)
            done = rehearse(
                study.folder, url, speakers=speakers, fast=True, at_once=1, first_seed=_FIRST_SEED
            )
            caught_up(study)
            parts_s = [(cpu_s(server) - used_s) / speakers]
        parts_s += [_comparing_s(study), _microphone_test_s()]
        print(
            f"{template}: {done}\n  {sum(parts_s):.2f} s of CPU a visit, with {parts_s[1]:.2f} s "
            f"for repeated audio and {parts_s[2]:.2f} s for the microphone test",
            flush=True,
        )


def real(folder, visits=4, *, data):
    """One speaker does the kinds of `clac` several times over, each time with another real take.

    Nobody recorded the battery's own texts, so each task asks for what its take says. The search
    for repeated audio and the microphone test are left out.
    """
    study = create_study(folder / "study")
    material, rng = Material(data, "held-out"), np.random.default_rng(0)
    takes = []
    for task in list(study.tasks) * visits:
        duration_s = len(Voice.random(_FIRST_SEED).perform(task.prompt, RATE_HZ)) / RATE_HZ
        takes.append(good_take(task.prompt.kind, material, rng, duration_s))
    settings = study.folder / "study.toml"
    head = settings.read_text("utf-8").split("[[tasks]]")[0]
    tasks = [
        f'[[tasks]]\nname = "task_{number}"\nkind = "{take.prompt.kind}"\ntitle = "Speak"\n'
        f'instructions = "Speak."\ntext = {json.dumps(take.prompt.text)}\n'
        for number, take in enumerate(takes)
    ]
    settings.write_text("".join([head, *tasks]), "utf-8")
    study, in_turn = load_study(study.folder), cycle(takes)

    def perform(_voice, _prompt, rate_hz, *_):
        return resample(next(in_turn).samples, RATE_HZ, rate_hz)

    with mock.patch.object(Voice, "perform", perform), warm_server(study) as (server, url):
        used_s = cpu_s(server)
        done = rehearse(study.folder, url, speakers=1, fast=True)
        caught_up(study)
        print(f"{done}\n  {(cpu_s(server) - used_s) / visits:.2f} s of CPU a visit", flush=True)


def _comparing_s(study):
    """A server never compares simulated speakers, so that is done here."""
    with open_study(study.folder) as (session, runtime):
        session.execute(update(Speaker).values(simulated=False))
        session.commit()
        first, *others = duplicates.pending(session)
        duplicates.check(session, runtime.storage, first)  # This does the imports.
        used_s = time.process_time()
        duplicates.check_pending(session, runtime.storage)
        return (time.process_time() - used_s) / len(others) * len(study.tasks)


def _microphone_test_s():
    """Simulated speakers send no test phrase, and the release judges none."""
    if _IS_RELEASE:
        return 0
    from speechnorms.collector.verdicts.microphone_test import fault_of

    phrase = Prompt(kind="reading", text="This is a test of my microphone.")
    samples = Voice.random(_FIRST_SEED).perform(phrase, RATE_HZ)
    fault_of(samples)
    used_s = time.process_time()
    fault_of(samples)
    return time.process_time() - used_s


def baseline(folder, speakers=3):
    """This server only transcribes each take of `clac`."""
    study = create_study(folder / "study")
    for name, options in {
        "faster-whisper's defaults": {},
        "one thread, int8": {"cpu_threads": 1, "compute_type": "int8"},
    }.items():
        url = baseline_server(WhisperModel(str(model_folder("openai/whisper-tiny")), **options), [])
        theirs_s = 0
        for seed in range(speakers):
            for task in study.tasks:
                wav, samples = io.BytesIO(), Voice.random(seed).perform(task.prompt, MICROPHONE_HZ)
                soundfile.write(wav, samples, MICROPHONE_HZ, format="WAV")
                used_s = time.process_time()
                reply = urllib3.request(
                    "POST", f"{url}transcribe", body=wav.getvalue(), timeout=600
                )
                theirs_s += (time.process_time() - used_s) / speakers
                assert reply.status == 200
        print(f"Upload-then-transcribe, {name}: {theirs_s:.1f} s of CPU a visit", flush=True)


def memory(folder, visits=2000, step=100):
    """A study of one repeated word, so that every stage runs in little time."""
    study = create_study(folder / "study", template="quick")
    settings = study.folder / "study.toml"
    head, *tasks = settings.read_text("utf-8").split("[[tasks]]")
    kept = [task for task in tasks if '"repetition"' in task]
    settings.write_text("[[tasks]]".join([head, *kept]), "utf-8")
    with warm_server(study) as (server, url):
        sizes_mb = []
        for first in range(0, visits, step):
            done = rehearse(
                study.folder, url, speakers=step, fast=True, at_once=4, first_seed=first
            )
            assert done.completed == step
            caught_up(study)
            sizes_mb.append(server.memory_info().rss / 1e6)
            print(f"{first + step} visits: {sizes_mb[-1]:.0f} MB", flush=True)
    later = sizes_mb[len(sizes_mb) // 2 :]
    slope = np.polyfit(step * np.arange(len(later)), later, 1)[0]
    print(f"Over the second half: {1000 * slope:+.1f} MB for each 1,000 visits.")


def main():
    benchmarks = {each.__name__: each for each in (hold, cost, real, baseline, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("numbers", type=int, nargs="*", help="how many speakers")
    parser.add_argument("--release", action="store_true")
    parser.add_argument("--data", type=Path, help="the folder of recordings, for `real`")
    arguments = parser.parse_args()
    if (arguments.what == "real") != bool(arguments.data):
        parser.error("`real` needs --data, and the others take none.")
    options = {"data": arguments.data.resolve()} if arguments.data else {}
    if arguments.release:
        from tests.benchmarks.release import sides  # The release itself has no such module.

        with sides() as both:
            for side in both:
                print(f"\n{side.name}", flush=True)
                flags = [f"--{name}={value}" for name, value in options.items()]
                side.run("-P", __file__, arguments.what, *arguments.numbers, *flags)
        return
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[arguments.what](Path(folder), *arguments.numbers, **options)


if __name__ == "__main__":
    main()
