import re
from pathlib import Path

import numpy as np
import pytest

from speechnorms.analysis.audio import read_audio
from speechnorms.analysis.checks import check_take
from speechnorms.analysis.prompts import BUILT_IN
from speechnorms.collector.study import StudyError, create_study, load_study
from speechnorms.collector.study.questions import Question
from speechnorms.collector.study.settings import (
    FollowUp,
    Link,
    Paid,
    Quota,
    RecogniserSettings,
    Settings,
)
from speechnorms.collector.study.task_settings import FormSettings, TaskSettings
from tests.collector.helpers import edit


@pytest.mark.parametrize(("template", "n_tasks"), [("clac", 11), ("quick", 4)])
def test_templates_ask_what_the_analysis_expects_of_their_task_names(tmp_path, template, n_tasks):
    study = create_study(tmp_path, template=template)
    assert len(study.tasks) == n_tasks
    for task in study.tasks:
        assert task.prompt == BUILT_IN[task.name]


def test_a_task_has_one_stimulus_in_both_templates(tmp_path, study):
    clac = {task.name: task.stimulus for task in create_study(tmp_path / "clac").tasks}
    assert {task.name: task.stimulus for task in study.tasks}.items() <= clac.items()


def test_the_spoken_examples_pass_their_own_checks(study, whisper):
    for task in study.tasks[:2]:
        example = read_audio(study.folder / task.settings.example)
        samples = np.tile(example.samples, 2)  # an example is shorter than a take
        assert check_take(samples, example.rate_hz, task.prompt, whisper).accepted


def test_init_overwrites_nothing(study):
    edit(study.folder / "consent.md", "We are", "We are not")
    with pytest.raises(StudyError, match="exists already"):
        create_study(study.folder)
    assert load_study(study.folder).consent.startswith("We are not")


def test_init_goes_on_after_being_cut_short_but_keeps_an_edit(study):
    (study.folder / "study.toml").unlink()
    assert create_study(study.folder, template="quick") == study
    (study.folder / "study.toml").unlink()
    edit(study.folder / "consent.md", "We are", "We are not")
    with pytest.raises(StudyError, match=r"consent\.md exists already"):
        create_study(study.folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("retakes = 3", "retake = 3", "retake is not a known key. Did you mean retakes?"),
        ("retakes = 3", 'retakes = "3"', "retakes is '3'. Write a whole number without quotes."),
        ("retakes = 3", "retakes = -1", "retakes is -1. Make it greater than or equal to 0."),
        ('language = "en"', 'language = "English"', "language is 'English'. Write a language tag"),
        ('title = "Speech study"', "", "title is missing. Add it"),
        ('title = "Speech study"', "title = “Speech”", "line 5"),
        ('kind = "ddk"', 'kind = "dkk"', """number 2 ("smr"): kind is 'dkk'. Make it 'ddk', """),
        ('kind = "ddk"', "", '("smr"): kind is missing. Add it: one of ddk, '),
        ('text = "pataka"', "", '("smr"): text is missing'),
        ("seconds = 10", "repeats = 4", "repeats applies only to"),
        ("seconds = 10", "retakes = 4", "retakes belongs to the whole study"),
        ('name = "smr"', 'name = "../smr"', "name is '../smr'. Use up to 60 small letters"),
        ('name = "smr"', 'name = "campsite"', 'two [[tasks]] have name = "campsite"'),
        ('name = "age"', 'name = "speaker"', "name is taken by a column of the corpus"),
        ("[18, 110]", "[110, 18]", "Write the least, then the most"),
        ("campsite.svg", "camp.svg", "picture is 'pictures/camp.svg', but there is no"),
        ("campsite.svg", "campsite.tiff", "some browsers cannot open"),
        ("reward = 0.80", 'reward = "$2"', "paid.reward is '$2'. Write a number without quotes"),
        ("[paid]", "[[quotas]]\nspeakers = 9\n" * 2 + "[paid]", "anyone and anyone overlap"),
        ("[paid]", '[link]\nreturn_url = "javascript:x"\n[paid]', "starts with https://"),
        ("retakes = 3", '[recogniser]\nengine = "siri"', "recogniser.engine is 'siri'. Make it"),
    ],
)
def test_a_mistake_names_its_key_and_the_mend(study, old, new, message):
    edit(study.folder / "study.toml", old, new)
    with pytest.raises(StudyError, match=re.escape(message)) as error:
        load_study(study.folder)
    assert "study.toml" in str(error.value)


def test_a_study_saved_on_windows_is_the_same_study(study):
    for name in ("study.toml", "consent.md", "wording.toml"):
        path = study.folder / name
        text = path.read_text(encoding="utf-8").replace('"vowel"', '"Vowel "')
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    again = load_study(study.folder)
    assert [task.stimulus for task in again.tasks] == [task.stimulus for task in study.tasks]
    assert (again.consent_digest, again.wording) == (study.consent_digest, study.wording)


def test_a_changed_picture_is_another_stimulus(study):
    edit(study.folder / "pictures/campsite.svg", "<g", "<g  ")
    pairs = zip(study.tasks, load_study(study.folder).tasks, strict=True)
    assert [old.name for old, new in pairs if old.stimulus != new.stimulus] == ["campsite"]


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ('[page]\nrecrod = "Los"', "page.recrod is not a known key. Did you mean record?"),
        ('record = "Los"', "record is not a section"),
        ('[page]\nprogress = "{nummer}"', "Placeholders allowed: {number}, {total}"),
        ('[page]\nprogress = "{number.real}"', "uses {number.real}"),
        ('[page]\nstop = "{"', "brace without its partner"),
        ('[advice]\nok = ""', "advice.ok is ''"),
    ],
)
def test_a_mistake_in_the_wording_is_named(study, wording, message):
    (study.folder / "wording.toml").write_text(wording, encoding="utf-8")
    with pytest.raises(StudyError, match=re.escape(message)):
        load_study(study.folder)


def test_the_docs_name_every_key():
    docs = (Path(__file__).parents[3] / "docs/study.md").read_text(encoding="utf-8")
    for model in (
        Settings,
        Question,
        TaskSettings,
        FormSettings,
        RecogniserSettings,
        Link,
        Paid,
        Quota,
        FollowUp,
    ):
        for key in model.model_fields:
            assert re.search(rf"`\[*{key}\]*`", docs), key


def test_the_consent_tells_of_an_outside_engine_and_of_follow_ups(new_study):
    phrases, folder = ("another company", "come back"), new_study.folder
    assert not any(phrase in new_study.consent for phrase in phrases)
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write('[recogniser]\nengine = "wit"\n[[follow_ups]]\nday = 7\n')
    assert all(phrase in load_study(folder).consent for phrase in phrases)
    for own, message in [
        ("<!-- if engine -->\nA\n<!-- if follow_ups -->\nB\n<!-- end if -->", "not one of a pair"),
        ("<!-- if engine -->\nA\n<!-- end if -->\n<!-- if x -->\nB\n<!-- end if -->", "TOPIC is"),
    ]:
        (folder / "consent.md").write_text(own, encoding="utf-8")
        with pytest.raises(StudyError, match=message):
            load_study(folder)
