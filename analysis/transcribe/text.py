"""A text transcript, from a file or a cell: what its participant said, and when others spoke."""

from dataclasses import replace

import regex

from speechnorms.analysis.errors import first_few
from speechnorms.analysis.transcribe.layouts import EXAMINER, read_turns, utterances
from speechnorms.analysis.transcribe.turns import Excerpt, Row, excerpt, matching

_NOTE = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_NO_LABEL = "unlabelled"


def read_text(content: str, speaker: str = "", row: Row | None = None) -> Excerpt:
    """Read a row's part of a transcript. `speaker` is the participant's label, if declared."""
    row = row or Row()
    if lines := utterances(content, f"{row.recording};{row.speaker};{speaker}"):
        ids = [name for name, _ in lines]
        stems = {name.rpartition(".")[0] or name: name for name in ids}
        own = matching(stems, speaker) or matching(stems, row.recording)
        own = own or matching(stems, row.speaker)
        if len(lines) > 1 and not own and row.is_named_by_others:
            return Excerpt(
                unknown_words=f"lists the utterances {first_few(ids, 3)}, and none has the name of "
                "this recording; give its ID in a column named chat_speaker"
            )
        kept = {stems[stem] for stem in own} or set(ids)
        content = "\n".join(text for name, text in lines if name in kept)

    turns = [
        replace(turn, speaker=turn.speaker or _NO_LABEL)
        for turn in read_turns(content, (speaker, row.speaker))
    ]
    spoken = (turn for turn in turns if regex.search(r"\w", _NOTE.sub("", turn.text)))
    names = list(dict.fromkeys(turn.speaker for turn in spoken))
    everyone = {turn.speaker for turn in turns}
    labels = matching(everyone, speaker or row.speaker)
    is_alone = len(matching(names, names[0])) == len(names) if names else True
    if everyone <= {_NO_LABEL} or (
        is_alone and not (speaker or labels or regex.match(EXAMINER, "".join(names)))
    ):
        labels = everyone
    if not labels:
        unknown = (
            f"has the speakers {first_few(names, 20)}; "
            "give the participant's label in a column named chat_speaker"
        )
        is_timed = any(turn.span for turn in turns)
        # Whoever the participant is, the others may say too much for the sound to be measured.
        is_mixed = is_timed or all(excerpt(turns, {n}, row, "").unknown_turns for n in names[:10])
        return Excerpt(unknown_words=unknown, unknown_turns=unknown if is_mixed else "")
    found = excerpt(turns, labels, row, "\n")
    # Captions are timed loosely, so a recording of one speaker is left whole.
    return replace(found, left_out_s=()) if labels >= set(names) else found
