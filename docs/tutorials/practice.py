"""Write simulated recordings and sheets of speakers for the tutorials, in the current folder.

    python practice.py

Each speaker holds the vowel "aah". The voices are synthetic, and say nothing about people.
"""

import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import soundfile

from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.rehearsal.patient import worsened
from speechnorms.collector.rehearsal.voices import Voice

RATE_HZ = 22_050
FIRST_DAY = date(2026, 3, 2)
N_CONTROLS, N_RETURNING, N_PATIENTS = 80, 20, 4


def record(folder: str, name: str, group: str, visits: list[Voice]) -> dict[str, object]:
    """Write a recording of each visit, and return the speaker's row of the sheet."""
    for voice in visits:
        path = Path(folder, name, str(FIRST_DAY + timedelta(days=voice.day)), "vowel_a.wav")
        path.parent.mkdir(parents=True)
        soundfile.write(path, voice.perform(Prompt(kind="vowel"), RATE_HZ), RATE_HZ)
    sex, age = visits[0].sex, visits[0].age_years
    return {"ID": name, "sex": sex, "age": age, "group": group, "simulated": "true"}


def main() -> None:
    for name in ("recordings", "speakers.csv", "clinic", "patients.csv"):
        if Path(name).exists():
            sys.exit(f"{name} is already here. Run this in an empty folder.")
    rows = []
    for n in range(1, N_CONTROLS + 1):
        voice = Voice.random(n)
        visits = [voice, voice.on_day(7)] if n <= N_RETURNING else [voice]
        rows.append(record("recordings", f"C{n:02}", "control", visits))
    for n in range(1, N_PATIENTS + 1):
        rows.append(record("recordings", f"P{n:02}", "patient", [worsened(Voice.random(100 + n))]))
    pd.DataFrame(rows).to_csv("speakers.csv", index=False)

    # This patient is hoarse at first, and has recovered 90 days later.
    healthy = replace(Voice.random(1000), age_years=64)
    row = record("clinic", "P17", "patient", [worsened(healthy), healthy.on_day(90)])
    pd.DataFrame([row]).to_csv("patients.csv", index=False)
    print("Wrote recordings/ with speakers.csv, and clinic/ with patients.csv.")


if __name__ == "__main__":
    main()
