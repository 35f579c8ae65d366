"""How many good takes the checks refuse, and how many bad ones they accept, beside CLAC's rule.

    python -m tests.benchmarks.checks_accuracy DATA_FOLDER [--half tuning] [--kinds vowel,ddk]

CLAC's thresholds are not published. Here its rule wants half of the words asked for, as heard by
the same model with greedy decoding, and the lengths in `_BASELINE`.

The checks have been mended using the held-out half's mistakes, so its figures are optimistic. It
has one ddk speaker, whose takes are varied.
"""

import argparse
import time
from collections import Counter, defaultdict

from faster_whisper import WhisperModel
from tqdm import tqdm

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.checks import check_take, warm_up
from speechnorms.analysis.transcribe import WhisperRecogniser
from speechnorms.analysis.transcribe.models import model_folder
from tests.benchmarks.takes import HALVES, Material, bad_takes, good_takes, long_readings

# The least seconds and words for each kind; None is half of the prompt's words.
_BASELINE = {
    "vowel": (1.4, 0),
    "ddk": (5, 0),
    "repetition": (2, 2),
    "sequence": (2, None),
    "reading": (2, None),
    "spontaneous": (10, 10),
}


def baseline_accepts(take, whisper):
    least_s, least_words = _BASELINE[take.prompt.kind]
    if least_words is None:
        least_words = len(take.prompt.text.split()) / 2
    if len(take.samples) < least_s * RATE_HZ:
        return False
    if not least_words:
        return True
    segments, _ = whisper.transcribe(
        take.samples, language="en", beam_size=1, temperature=0, max_new_tokens=200
    )
    return sum(len(segment.text.split()) for segment in segments) >= least_words


def _share(mistakes):
    return f"{sum(mistakes)}/{len(mistakes)} ({sum(mistakes) / max(1, len(mistakes)):.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--kinds", default=",".join([*_BASELINE, "long-reading"]))
    parser.add_argument(
        "--baseline-step", type=int, default=1, help="give the slow baseline every Nth take only"
    )
    options = parser.parse_args()
    material = Material(options.data, options.half)
    recogniser = WhisperRecogniser()
    recogniser.warm_up()
    warm_up()
    whisper = WhisperModel(str(model_folder(recogniser.model)), compute_type="int8", cpu_threads=1)

    print("| Kind | Speakers | Good refused | Bad accepted | CLAC's rule: good refused ", end="")
    print("| CLAC's rule: bad accepted | CPU s a good take |\n" + "|---" * 7 + "|")
    cases = Counter()
    for kind in options.kinds.split(","):
        if kind == "long-reading":
            takes = list(long_readings(material))
        else:
            takes = [*good_takes(kind, material), *bad_takes(kind, material)]
        ours, theirs, cpu_s = defaultdict(list), defaultdict(list), 0.0
        for index, take in enumerate(tqdm(takes, kind, leave=False, disable=None)):
            started_s = time.process_time()
            verdict = check_take(take.samples, RATE_HZ, take.prompt, recogniser)
            cpu_s += (time.process_time() - started_s) * take.good
            if verdict.pending:
                raise SystemExit("The recogniser failed, so these figures would mean nothing.")
            ours[take.good].append(verdict.accepted != take.good)
            if verdict.accepted != take.good:
                outcome = (
                    f"{take.speaker}, refused as {verdict.reason}" if take.good else "accepted"
                )
                cases[f"{kind}, {take.case}: {outcome}"] += 1
            if index % options.baseline_step == 0:
                theirs[take.good].append(baseline_accepts(take, whisper) != take.good)
        speakers = len({take.speaker for take in takes if take.good})
        shares = " | ".join(_share(rule[good]) for rule in (ours, theirs) for good in (True, False))
        print(f"| {kind} | {speakers} | {shares} | {cpu_s / len(ours[True]):.2f} |", flush=True)
    print("\nOur mistakes:\n")
    for case, count in cases.items():
        print(f"- {case} ({count})")


if __name__ == "__main__":
    main()
