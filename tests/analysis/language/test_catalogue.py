from importlib import import_module

import pytest

from speechnorms.analysis.features.catalogue import GROUPS
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.prompts import Prompt


@pytest.mark.parametrize(
    ("group", "kind"),
    [
        *[("lexical", kind) for kind in ("sequence", "reading", "spontaneous")],
        *[(group, "spontaneous") for group in ("syntax", "coherence")],
    ],
)
def test_an_empty_transcript_has_a_reason_for_each_listed_feature(group, kind):
    module = import_module(f"speechnorms.analysis.language.{group}")
    result = module.measure(Text(text="", prompt=Prompt(kind=kind)))
    assert set(result.missing) == {f.name for f in GROUPS[group] if kind in f.kinds}
    assert not result.values
