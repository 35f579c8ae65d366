"""One simulated speaker's visit, from the first page to the completion code."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.recruiters.link import rehearsal_query
from speechnorms.collector.rehearsal.answers import simulated_answers
from speechnorms.collector.rehearsal.client import Client, Reply, Upload
from speechnorms.collector.rehearsal.voices import LEAD_IN_S, Voice
from speechnorms.collector.store.archive import chunked
from speechnorms.collector.study import Study, Task
from speechnorms.collector.study.steps import step_key

_RATES_HZ = (48_000, 48_000, 44_100)  # Devices have these rates, in about this proportion.
_TAIL_S = 0.05  # The page records about this long after Stop.
_READING_TIME_S = (1, 4)  # on a task's screen before Record
# Synthesising more voices at once would be no quicker, and would delay Ctrl-C.
_SYNTHESISING = threading.Semaphore(2)


@dataclass
class VisitLog:
    completion_code: str | None = None
    verdicts: list[Reply] = field(default_factory=list)
    waits_s: list[float] = field(default_factory=list)  # from Stop to each verdict


def visit(
    client: Client,
    study: Study,
    voice: Voice,
    log: VisitLog,
    *,
    fast: bool,
    arrival: dict[str, str] | None = None,
) -> None:
    """Take the study. `log` fills as the visit goes, so it is of use even if the visit fails.

    `arrival` is the query of a personal link. By default the speaker comes as a rehearsal.
    """
    rng = np.random.default_rng(voice.seed)
    rate_hz = int(rng.choice(_RATES_HZ))
    client.fetch("GET", "")
    if arrival is None:
        arrival = rehearsal_query(study) | {"voice": str(voice.seed)}
        arrival |= {"day": str(voice.day)} if voice.day else {}
    client.put("visit", {"consent": study.consent_digest, "arrival": arrival})
    answers = simulated_answers(study.settings.questions, voice, rng)
    if client.put("visit/answers", {"answers": answers})["screened_out"]:
        return
    state = client.put("visit/microphone")
    n_earlier: Counter[Prompt] = Counter()
    for step in state["steps"]:
        [task] = [task for task in study.tasks if task.stimulus == step["stimulus"]]
        [item] = [item for item in task.items if item.name == step["item"]]
        prompt = task.prompt_of(item)
        if item.picture and not task.kind.is_scored:
            client.fetch("GET", f"media/{item.picture.digest}")
        with _SYNTHESISING:
            client.pause(0)
            samples = voice.perform(prompt, rate_hz, n_earlier[prompt])
        n_earlier[prompt] += 1
        if seconds := task.settings.seconds:
            # The countdown ends the take. It starts with the voice, or with a scored task's cue.
            lead_in_s = 0 if task.kind.is_scored else LEAD_IN_S
            samples = samples[: round((seconds + lead_in_s) * rate_hz)]
        # As on a fast link, the chunks are long and unpacked. Stop cuts one, and the tail follows.
        stop = len(samples) - round(_TAIL_S * rate_hz)
        chunks = chunked(samples[:stop], rate_hz) + chunked(samples[stop:], rate_hz)
        while not state["tasks"][step["key"]]["settled"]:
            client.pause(0 if fast else rng.uniform(*_READING_TIME_S))
            reply, wait_s = record(
                client, task, chunks, rate_hz, fast=fast, item=item.name, trial=step["trial"]
            )
            log.verdicts.append(reply["verdict"])
            log.waits_s.append(wait_s)
            state = reply["visit"]
    if state["closing_questions"]:  # The server dropped these answers when they came too early.
        client.put("visit/answers", {"answers": answers})
    log.completion_code = client.put("visit/completion")["completion_code"]


def record(
    client: Client,
    task: Task,
    chunks: list[bytes],
    rate_hz: int,
    *,
    fast: bool,
    item: str = "",
    trial: int = 1,
) -> tuple[Reply, float]:
    """Send one take. Gives the reply, and the seconds from Stop until it came."""
    upload = Upload(client, task.stimulus, rate_hz, item=item, trial=trial)
    if task.kind.is_scored:
        upload.claim(step_key(task.name, item, trial))
    ends_s = np.cumsum([len(chunk) / 2 / rate_hz for chunk in chunks])
    started_s = time.monotonic()
    for number, end_s in enumerate(ends_s):
        upload.send(chunks[:number])
        client.pause(0 if fast else started_s + end_s - time.monotonic())
    # A speaker stops on time, however far the upload has fallen behind.
    stopped_s = time.monotonic() if fast else started_s + float(ends_s[-1])
    # A picture or letter appears as the recording starts, and a sound ends then.
    has_cue = task.kind.presentation == "revealed" or any(each.audio for each in task.items)
    reply = upload.finish(chunks, float(ends_s[-1]), 0.0 if has_cue else None)
    return reply, time.monotonic() - stopped_s
