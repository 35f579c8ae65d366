"""To and from Prolific."""

from collections.abc import Mapping

from speechnorms.collector.recruiters.arrival import Arrival, Ending, identifier

# Prolific fills these in. Its session ID is the submission's.
QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


def is_ours(query: Mapping[str, str]) -> bool:
    return "PROLIFIC_PID" in query or "SESSION_ID" in query


def arrival_of(query: Mapping[str, str]) -> Arrival:
    return Arrival(
        recruiter="prolific",
        participant_id=identifier(query, "PROLIFIC_PID"),
        submission_id=identifier(query, "SESSION_ID"),
        remote_study_id=identifier(query, "STUDY_ID"),
    )


def ending(study_code: str) -> Ending:
    return Ending(
        code=study_code, url=f"https://app.prolific.com/submissions/complete?cc={study_code}"
    )
