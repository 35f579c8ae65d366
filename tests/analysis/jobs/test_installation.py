import re

import pytest

from speechnorms.analysis.jobs.installation import ACOUSTIC, LANGUAGE, TRANSCRIBING, model_identity

# These move or name things, and decide no value.
PLUMBING = re.compile(
    r"choices|errors|progress|prompts|sexes|torch_extra|transcribe\.transcript"
    r"|(dataset|files|jobs)\.\w+"
)
ONLY_NAMED = {
    ACOUSTIC: r"language(\.(text|matching|words|naming|coreference|fluency.*))?$|tables|verdict",
    LANGUAGE: "tables|verdict",
    TRANSCRIBING: r"transcribe\.recogniser|language\.text",
}


def module_of(file):
    parts = file.with_suffix("").parts
    after = parts[len(parts) - parts[::-1].index("analysis") :]
    return ".".join(after).removesuffix(".__init__")


@pytest.mark.parametrize("code", ONLY_NAMED, ids=["acoustic", "language", "transcribing"])
def test_whatever_the_code_imports_is_part_of_its_identity(code):
    source = "".join(file.read_text(encoding="utf-8") for file in code.files)
    imported = set(re.findall(r"from speechnorms\.analysis(?: import |\.)([\w.]+)", source))
    outside = imported - set(map(module_of, code.files))
    assert len(imported) > 3
    assert not [
        name
        for name in outside
        if not (PLUMBING.fullmatch(name) or re.match(ONLY_NAMED[code], name))
    ]


def test_a_models_folder_is_known_by_its_weights(tmp_path):
    found = []
    for weights in ("old", "old", "new"):
        (tmp_path / "model.bin").write_text(weights)
        found.append(model_identity(str(tmp_path)))
    assert found[0] == found[1] != found[2]
