"""The files that `classify` writes."""

import json
from pathlib import Path

from speechnorms.analysis.detection.models.saved import MODEL_FILE
from speechnorms.analysis.detection.run import Detection
from speechnorms.analysis.files.outputs import Content, write_together
from speechnorms.analysis.progress import working
from speechnorms.analysis.reports.detection import detection_report


@working("Writing")
def write_detection(detection: Detection, out: Path | str) -> list[Path]:
    """Write the predictions, figures, model and report in the folder `out`.

    An earlier run there is replaced, and no other file is. Returns the paths written.
    """
    contents: dict[str, Content] = {
        "predictions.csv": detection.predictions,
        "pair_predictions.csv": detection.pair_predictions,
        "importance.csv": detection.importance,
        "tests.csv": detection.tests,
        "metrics.json": json.dumps(detection.metrics, indent=2) + "\n",
        MODEL_FILE: detection.model.to_bytes(),
        "report.html": detection_report(detection),
    }
    files = {Path(out) / name: content for name, content in contents.items()}
    write_together(files, detection.provenance, detection.cohort.source.path)
    return [path for path, content in files.items() if content is not None]
