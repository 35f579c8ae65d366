"""Any speaker encoder that transformers loads as `AutoModelForAudioXVector`."""

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.torch_extra import device, quiet_transformers


class XVector:
    window_s = 4.0

    def __init__(self, name: str) -> None:
        transformers = quiet_transformers(f"The speaker encoder {name}")
        advice = (
            "Give `encoder` the hub name or folder of an x-vector model for transformers, with "
            "its weights as safetensors, or leave it out."
        )
        try:
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
            model, loading = transformers.AutoModelForAudioXVector.from_pretrained(
                name, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise SpeechnormsError(f"Cannot load {name} ({cause}). {advice}") from None
        # A recogniser would load too, with random weights where its x-vector layers should be.
        if any(key.startswith("tdnn") for key in loading["missing_keys"]):
            raise SpeechnormsError(f"{name} was not trained to tell speakers apart. {advice}")
        self._model = model.to(device())
        self.width: int = model.config.xvector_output_dim

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Embed each row of 16 kHz samples."""
        import torch

        inputs = self._extractor(list(windows), sampling_rate=RATE_HZ, return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device, dtype=self._model.dtype))
        return outputs.embeddings.float().cpu().numpy()
