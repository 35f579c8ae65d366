import pytest

from speechnorms.collector.study import StudyError, load_study

SETTINGS = """title = "Voices"
[[tasks]]
name = "scene"
title = "A scene"
kind = "spontaneous"
instructions = "Describe it."
picture = "{picture}"
"""


def load(folder, settings):
    (folder / "consent.md").write_text("I agree.")
    (folder / "study.toml").write_text(settings, encoding="utf-8")
    return load_study(folder)


def test_a_picture_is_found_however_its_accent_is_stored(tmp_path):
    (tmp_path / "cafe\u0301.svg").write_text("<svg/>")
    study = load(tmp_path, SETTINGS.format(picture="caf\xe9.svg"))
    assert study.tasks[0].items[0].picture.content == b"<svg/>"


def test_a_backslash_read_as_an_escape_is_named(tmp_path):
    with pytest.raises(StudyError, match="backslash"):
        load(tmp_path, SETTINGS.format(picture=r"pictures\new.svg"))


def test_a_non_breaking_space_is_shown(tmp_path):
    with pytest.raises(StudyError, match='title =<non-breaking space>"Voices"'):
        load(tmp_path, SETTINGS.replace("title = ", "title =\xa0"))
