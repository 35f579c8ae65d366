"""Fitting a network to the segments of training speakers, and scoring other speakers."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import log_loss
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from speechnorms.analysis.detection.networks.architectures import (
    ON_VECTORS,
    Batch,
    Network,
    PromptNetwork,
)
from speechnorms.analysis.detection.networks.archive import Layout
from speechnorms.analysis.detection.networks.segments import Segmented
from speechnorms.analysis.detection.networks.unit_model import UnitModel, pretrained
from speechnorms.analysis.detection.networks.voting import best_share
from speechnorms.analysis.torch_extra import device

_BATCH = 16
_MIN_STEPS = 10  # An epoch of a small corpus passes over it more than once.
_VALIDATION_SHARE = 0.2
_FOLD_PRETRAINING_EPOCHS = 8


class Case(NamedTuple):
    """One speaker, and the question that is asked about them."""

    speech: Segmented
    disease: int  # This is an index into `Layout.diseases`.
    is_positive: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedNetwork:
    network: Network
    layout: Layout
    vote_shares: list[float]  # one for each disease

    def scores(self, cases: Sequence[Case]) -> list[np.ndarray]:
        """Give each case's segments their scores, from 0 to 1."""
        return _Inputs(self.network, self.layout, cases).scores()


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Make training repeatable, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def build(layout: Layout, unit_model: UnitModel | None = None) -> Network:
    """Make an untrained network."""
    if layout.unit_size is None:
        return ON_VECTORS[layout.model](layout.width).to(device())
    unit_model = unit_model or UnitModel(layout.unit_size).requires_grad_(False)
    sides = [disease.sides for disease in layout.diseases]
    return PromptNetwork(unit_model, sides=sides, n_languages=len(layout.languages)).to(device())


def fit_network(
    cases: Sequence[Case], layout: Layout, unit_model: UnitModel | None, *, epochs: int, seed: int
) -> FittedNetwork:
    """Learn everything from these speakers alone. A fifth of them stop training and tune the vote.

    Without a `unit_model`, the prompt model first pretrains one on their speech.
    """
    with seeded(seed) as rng:
        if layout.unit_size and not unit_model:
            segments = [segment for case in cases for segment in case.speech.segments]
            unit_model = pretrained(
                segments, rng, layout.unit_size, epochs=_FOLD_PRETRAINING_EPOCHS
            )
        network = build(layout, unit_model)
        training, validation = (_Inputs(network, layout, part) for part in _parted(cases, rng))
        _train(network, training, validation, epochs, rng)
    scores, shares = validation.scores(), []
    for disease in range(len(layout.diseases)):
        own = [n for n, case in enumerate(validation.cases) if case.disease == disease]
        truth = np.array([validation.cases[n].is_positive for n in own])
        shares.append(best_share([scores[n] for n in own], truth))
    return FittedNetwork(network=network, layout=layout, vote_shares=shares)


def _parted(cases: Sequence[Case], rng: np.random.Generator) -> tuple[list[Case], list[Case]]:
    """Set aside a share of each group of each disease."""
    sizes = Counter(case[1:] for case in cases)
    left = {group: math.ceil(_VALIDATION_SHARE * size) for group, size in sizes.items()}
    training: list[Case] = []
    validation: list[Case] = []
    for case in (cases[n] for n in rng.permutation(len(cases))):
        left[case[1:]] -= 1
        (validation if left[case[1:]] >= 0 else training).append(case)
    return training, validation


class _Inputs:
    """The segments of some speakers, ready for one network."""

    def __init__(self, network: Network, layout: Layout, cases: Sequence[Case]) -> None:
        self.network, self.cases = network, cases
        self.segments = [network.inputs(each) for case in cases for each in case.speech.segments]
        self.counts = np.array([len(case.speech.segments) for case in cases])
        facts = [
            (case.disease, layout.language_index(case.speech.language), case.is_positive)
            for case in cases
        ]
        self.diseases, self.languages, self.truth = np.repeat(facts, self.counts, axis=0).T
        # Each group of each disease weighs the same, and so does each speaker within it.
        sizes = Counter(case[1:] for case in cases)
        weights = 1 / (self.counts * [sizes[case[1:]] for case in cases] * len(sizes))
        self.weights = weights.repeat(self.counts)

    def logits(self, chosen: np.ndarray) -> Tensor:
        segments = [self.segments[n] for n in chosen]
        parts = (
            pad_sequence(segments, batch_first=True),
            torch.tensor([len(each) for each in segments]),
            torch.from_numpy(self.diseases[chosen]),
            torch.from_numpy(self.languages[chosen]),
        )
        return self.network(Batch(*(part.to(device()) for part in parts)))

    @torch.no_grad()
    def scores(self) -> list[np.ndarray]:
        self.network.eval()
        batches = np.split(np.arange(len(self.segments)), range(_BATCH, len(self.segments), _BATCH))
        logits = torch.cat([self.logits(batch) for batch in batches]).cpu().double()
        return np.split(logits.sigmoid().numpy(), self.counts.cumsum()[:-1])

    def loss(self) -> float:
        return log_loss(self.truth, np.concatenate(self.scores()), sample_weight=self.weights)


def _train(
    network: Network, training: _Inputs, validation: _Inputs, epochs: int, rng: np.random.Generator
) -> None:
    """Train with Adam, and keep the weights of the epoch with the lowest validation loss."""
    trained = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(trained, network.learning_rate)
    n_steps = max(_MIN_STEPS, len(training.segments) // _BATCH)
    lowest, best, best_epoch = math.inf, network.state_dict(), 0
    for epoch in range(epochs):
        network.train()
        for chosen in rng.choice(len(training.segments), (n_steps, _BATCH), p=training.weights):
            logits = training.logits(chosen)
            truth = torch.from_numpy(training.truth[chosen]).to(logits)
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, truth).backward()
            nn.utils.clip_grad_norm_(trained, 1)
            optimiser.step()
        if (loss := validation.loss()) < lowest:
            lowest, best, best_epoch = loss, deepcopy(network.state_dict()), epoch
        elif epoch - best_epoch >= epochs / 3:
            break
    network.load_state_dict(best)
