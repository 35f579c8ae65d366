"""Loading and running a self-supervised model of speech, such as wav2vec 2.0 or HuBERT."""

from typing import Any

import numpy as np

from speechnorms.analysis.choices import DEFAULT_SPEECH_MODEL
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.torch_extra import device, quiet_transformers


def load(name: str, *, share_of_layers: float = 1) -> Any:
    """Load a model's first layers from a folder, or by its name on the Hugging Face hub."""
    transformers = quiet_transformers("wav2vec 2.0")
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not hasattr(config, "inputs_to_logits_ratio"):
            raise ValueError("it is not of the wav2vec 2.0 or HuBERT family")
        config.num_hidden_layers = max(1, round(share_of_layers * config.num_hidden_layers))
        model = transformers.AutoModel.from_pretrained(name, config=config, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise SpeechnormsError(
            f"Cannot load {name} ({str(error).splitlines()[0].rstrip('.')}). Check the connection, "
            f"and that this is the folder or hub name of a model like {DEFAULT_SPEECH_MODEL}."
        ) from None
    return model.float().to(device())


def layers_of(model: Any, windows: np.ndarray) -> np.ndarray:
    """Run the model on rows of 16 kHz samples. The axes are layer, window, frame and dimension."""
    import torch

    scaled = (windows / (windows.std(axis=1, keepdims=True) + 1e-12)).astype(np.float32)
    with torch.inference_mode():
        outputs = model(torch.from_numpy(scaled).to(model.device), output_hidden_states=True)
        return torch.stack(outputs.hidden_states).cpu().numpy()
