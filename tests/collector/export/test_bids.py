"""The BIDS layout before the BIDS maintainers' own validator, which needs no network."""

import json
import os
import shutil
import subprocess
import sysconfig

from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.export import export_corpus
from speechnorms.collector.rehearsal.client import Upload
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.archive import chunked
from speechnorms.collector.study import load_study
from speechnorms.collector.visiting.invitations import invite
from tests.collector.battery import write_battery
from tests.collector.helpers import RATE_HZ, begin_visit, edit, performance

QUESTIONS = """
[[questions]]
name = "age"
label = "How old are you?"
range = [18, 110]

[[questions]]
name = "sex"
label = "What is your sex?"
choices = { woman = "Woman", man = "Man" }
optional = true

[[questions]]
name = "handedness"
label = "Which hand do you write with?"
choices = { right = "Right", both = "Either" }
"""
# These ask for what only the researcher knows, such as the authors and the licence.
LEFT_TO_THE_RESEARCHER = {
    *("NO_AUTHORS", "TOO_FEW_AUTHORS", "JSON_KEY_RECOMMENDED", "SIDECAR_KEY_RECOMMENDED"),
}


def validate(corpus):
    """Give the validator's complaints, and its summary of the files that it read."""
    command = [shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts")), corpus]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": f"{corpus}-deno"}
    run = subprocess.run([*command, "--format=json"], env=environment, stdout=subprocess.PIPE)
    report = json.loads(run.stdout)
    complaints = [
        issue
        for issue in report["issues"]["issues"]
        if issue["severity"] == "error" or issue["code"] not in LEFT_TO_THE_RESEARCHER
    ]
    return complaints, report["summary"]


def test_trials_items_later_visits_and_patients_pass_the_validator(study, whisper, tmp_path):
    settings = write_battery(study.folder).folder / "study.toml"
    settings.write_text(settings.read_text(encoding="utf-8") + QUESTIONS, encoding="utf-8")
    study = load_study(study.folder)
    visits = [("ann", False, "woman"), ("ann", False, "woman"), ("bob", True, "")]
    with Server(study.folder, port=0, recogniser=whisper) as server:
        for seed, (label, is_patient, sex) in enumerate(visits):
            links = invite(study.folder, server.url, [label], again=True, patients=is_patient)
            answers = {"age": "44", "sex": sex, "handedness": "both"}
            arrival = {"invite": links["link"][0].rpartition("=")[2]}
            client = begin_visit(server.url, study, answers=answers, arrival=arrival)
            sound = chunked(performance(Prompt(kind="vowel"), seed=seed)[: 3 * RATE_HZ], RATE_HZ)
            steps = {step["key"]: step for step in client.call("GET", "visit")["steps"]}
            for step in map(steps.get, ("vowel", "vowel//2", "naming/sofa")):
                place = {"item": step["item"], "trial": step["trial"]}
                Upload(client, step["stimulus"], RATE_HZ, **place).finish(sound, 3)
    edit(settings, 'both = "Either"', 'left = "Left"')  # The answers no longer fit the choices.
    corpus = export_corpus(study.folder, tmp_path / "corpus", layout="bids").manifest.parent

    assert validate(corpus)[0] == []
    columns = json.loads((corpus / "participants.json").read_text(encoding="utf-8"))
    assert columns["sex"]["Levels"] == {"woman": "Woman", "man": "Man"}
    assert columns["age"]["Format"] == "integer"
    assert "group" in columns

    # That run passed over the takes, as BIDS has no audio yet. Renamed as behavioural tables, whose
    # names follow the same rules, they have their names, folders and sidecars checked too.
    for take in list(corpus.glob("sub-*/ses-*/beh/*_audio.flac")):
        stem = str(take).removesuffix("audio.flac")
        take.with_suffix(".json").rename(f"{stem}beh.json")
        take.rename(f"{stem}beh.tsv").write_text("trial_type\nspoken\n")
    complaints, summary = validate(corpus)
    assert complaints == []
    assert sorted(summary["tasks"]) == ["naming", "vowel"]
    assert (len(summary["subjects"]), sorted(summary["sessions"])) == (2, ["1", "2"])
