"""Describing non-speech by wav2vec 2.0."""

import numpy as np

from speechnorms.analysis.choices import DEFAULT_SPEECH_MODEL
from speechnorms.analysis.detection import speech_model


class Embedder:
    """Loads the model, from the Hugging Face hub the first time."""

    def __init__(self, model: str = DEFAULT_SPEECH_MODEL) -> None:
        self._model = speech_model.load(model)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Embed each window as one row, averaged over time and layers.

        The model gets each window alone, since attention would carry nearby speech into a pause.
        """
        import torch

        if not len(windows):
            return np.empty((0, self._model.config.hidden_size), np.float32)
        n_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # The worker processes are using the other cores.
        try:
            return speech_model.layers_of(self._model, windows).mean(axis=(0, 2))
        finally:
            torch.set_num_threads(n_threads)
