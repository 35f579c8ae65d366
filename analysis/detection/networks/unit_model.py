"""Speech as units, and a small language model of them, trained without labels."""

import math
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from speechnorms.analysis.detection.networks.archive import Archive, UnitModelDescription, UnitSize
from speechnorms.analysis.detection.networks.encoders import FRAME_WIDTH, SpeechEncoder
from speechnorms.analysis.detection.networks.segments import SEGMENT_S
from speechnorms.analysis.progress import counted
from speechnorms.analysis.torch_extra import device

N_UNITS = 100
N_DURATIONS = 8  # A run of more frames than this counts as this many.
HEAD_WIDTH = 32
_CLUSTERED_FRAMES = 20_000
_BATCH = 16
_PEAK_RATE = 0.3  # This is divided by the model's width.


class UnitModel(nn.Module):
    """A causal transformer that predicts the next unit and how long it lasts.

    A run of one unit is one token, as in GSLM. The token keeps the run's length, since tempo is
    among the first things that a disease changes.
    """

    centres: Tensor

    def __init__(self, size: UnitSize) -> None:
        super().__init__()
        self.width, self.depth = width, depth = size.width, size.depth
        self.register_buffer("centres", torch.zeros(N_UNITS, FRAME_WIDTH))
        self.units, self.durations = nn.Embedding(N_UNITS, width), nn.Embedding(N_DURATIONS, width)
        self.positions = nn.Parameter(
            0.1 * torch.randn(SEGMENT_S * SpeechEncoder.frame_rate_hz, width)
        )
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, width // HEAD_WIDTH, 4 * width, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, N_UNITS + N_DURATIONS))

    @classmethod
    def restored(cls, saved: Archive[UnitModelDescription]) -> Self:
        saved.fill(model := cls(saved.metadata.size))
        return model.requires_grad_(False).to(device())

    def tokens(self, frames: np.ndarray) -> Tensor:
        """Give a row for each run of frames, with its unit and its duration."""
        given = torch.tensor(frames, dtype=torch.float32, device=self.centres.device)
        nearest = torch.cdist(given, self.centres).argmin(dim=1)
        units, lengths = nearest.unique_consecutive(return_counts=True)
        return torch.stack([units, lengths.clamp(max=N_DURATIONS) - 1], dim=1)

    def forward(self, tokens: Tensor, prompts: Tensor | None = None) -> Tensor:
        """Give the logits of what follows each token.

        The axes of `prompts` are segment, place, position and dimension. The first place is the
        input, and the others are the blocks.
        """
        length = tokens.shape[1]
        if prompts is None:
            prompts = self.positions.new_zeros(len(tokens), 1 + self.depth, 0, self.width)
        states = self.units(tokens[..., 0]) + self.durations(tokens[..., 1])
        states = torch.cat([prompts[:, 0], states + self.positions[:length]], dim=1)
        n_prompts = prompts.shape[2]
        mask = nn.Transformer.generate_square_subsequent_mask(length + 2 * n_prompts, states.device)
        for place, block in enumerate(self.blocks, 1):
            prefixed = torch.cat([prompts[:, place], states], dim=1)
            states = block(prefixed, mask, is_causal=True)[:, n_prompts:]
        return self.head(states[:, n_prompts:])

    def losses(self, batch: Sequence[Tensor]) -> Tensor:
        """Give the cross-entropy of each unit but a segment's first, with its duration, in nats."""
        tokens = pad_sequence(list(batch), batch_first=True, padding_value=-1)
        is_token = tokens[:, 1:, 0] >= 0
        logits, wanted = self(tokens.clamp(min=0))[:, :-1][is_token], tokens[:, 1:][is_token]
        units, durations = logits.split([N_UNITS, N_DURATIONS], dim=1)
        loss = nn.CrossEntropyLoss(reduction="none")
        return loss(units, wanted[:, 0]) + loss(durations, wanted[:, 1])


def pretrained(
    segments: Sequence[np.ndarray], rng: np.random.Generator, size: UnitSize, *, epochs: int
) -> UnitModel:
    """Find units in the segments' frames, and fit the language model. It is returned frozen."""
    chosen = rng.permutation(len(segments))[: 10 * _CLUSTERED_FRAMES // len(segments[0])]
    frames = rng.permutation(np.concatenate([segments[n] for n in chosen]))[:_CLUSTERED_FRAMES]
    clusters = KMeans(N_UNITS, max_iter=30, random_state=rng.integers(2**32))
    model = UnitModel(size)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.centres = torch.from_numpy(clusters.fit(frames.astype(np.float32)).cluster_centers_)
    model.to(device())
    tokens = [model.tokens(each) for each in segments]
    n_batches = math.ceil(len(tokens) / _BATCH)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _PEAK_RATE / size.width, total_steps=epochs * n_batches + 1
    )
    for _ in counted(range(epochs), "Pretraining", unit="epoch"):
        for batch in np.array_split(rng.permutation(len(tokens)), n_batches):
            optimiser.zero_grad()
            model.losses([tokens[n] for n in batch]).mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
    return model.requires_grad_(False)


def perplexities(
    model: UnitModel, trained: Sequence[np.ndarray], unseen: Sequence[np.ndarray]
) -> tuple[float, float]:
    """Give the model's perplexity on unseen segments, and that of the training segments' counts."""
    tokens = [model.tokens(each) for each in unseen]
    losses = torch.cat([model.losses([each]) for each in tokens])
    counts = torch.ones(N_UNITS * N_DURATIONS, device=losses.device)
    for units, durations in (model.tokens(each).T for each in trained):
        counts += torch.bincount(units * N_DURATIONS + durations, minlength=len(counts))
    units, durations = torch.cat([each[1:] for each in tokens]).T
    shares = (counts / counts.sum())[units * N_DURATIONS + durations]
    return float(losses.mean().exp()), float((-shares.log().mean()).exp())
