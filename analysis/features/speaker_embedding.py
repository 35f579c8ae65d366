"""The speaker_embedding group: the sound of a voice as one vector, which is biometric data."""

from speechnorms.analysis.acoustics.speaker_encoder import MIN_TAKE_S, load_encoder
from speechnorms.analysis.acoustics.take import AnalysedTake
from speechnorms.analysis.feature_group import (
    Feature,
    FeatureGroup,
    Measured,
    OwnSetting,
    RunOptions,
    VariableColumns,
)
from speechnorms.analysis.progress import working
from speechnorms.analysis.prompts import KINDS

# The first column stands for all of them, since their number depends on the encoder.
FEATURES = (
    Feature(
        "speaker_embedding_001",
        "index",
        "One dimension of the speaker encoder's vector, which can identify the speaker. Each has "
        "a column, numbered from 1.",
        kinds=KINDS,
    ),
)


def _columns(width: int) -> list[str]:
    return [f"speaker_embedding_{number:03}" for number in range(1, width + 1)]


def _definitions(options: RunOptions) -> dict[str, None]:
    with working("Loading the speaker encoder"):
        return dict.fromkeys(_columns(load_encoder(options.encoder).width))


def measure(take: AnalysedTake) -> Measured:
    encoder = load_encoder(take.encoder)
    names = _columns(encoder.width)
    if voiceprint := encoder.of_segments(take.samples, take.segments):
        return Measured.of(dict(zip(names, voiceprint.embedding.tolist(), strict=True)))
    return Measured.of(dict.fromkeys(names, f"it holds less than {MIN_TAKE_S:g} s of speech"))


GROUP = FeatureGroup(
    name="speaker_embedding",
    features=FEATURES,
    measure=measure,
    variable_columns=VariableColumns(r"speaker_embedding_\d{3,}", _definitions),
    own_setting=OwnSetting("encoder", value=lambda options: options.encoder),
    is_vector=True,
    source="Haulcy, thesis, section 2.2",
)
