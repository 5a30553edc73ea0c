"""The probe's small convolutional network, and how it is trained. This module needs torch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .....datasets.store.layout import Array
from .training_data import SIDE, Quantity

BATCH = 32
WIDTH = 48  # channels
HIDDEN = 128
FILTER_RATE, PLAIN_RATE = 0.02, 0.004
MOMENTUM = 0.9
WARM_UP = 0.05  # share of the steps
NUMBER_WEIGHT = 4.0  # of a number's error in half ranges, against a class's cross-entropy


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """Gives each quantity a score for each of its classes, and a number from -1 to 1 across its range."""

    mean: Tensor

    def __init__(self, quantities: Sequence[Quantity]) -> None:
        super().__init__()
        self.classes = [len(quantity.cuts) + 1 for quantity in quantities]
        self.register_buffer("mean", torch.zeros(SIDE, SIDE, 3))
        self.trunk = nn.Sequential(
            _layer(3, 24, kernel=6, stride=4),
            _layer(24, WIDTH, stride=2),
            _layer(WIDTH, WIDTH),
            _layer(WIDTH, WIDTH, stride=2),
        )
        self.where = nn.Sequential(
            nn.Linear(WIDTH * (SIDE // 16) ** 2, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.SiLU()
        )
        self.what = nn.Sequential(nn.Conv2d(WIDTH, HIDDEN, 1), nn.AdaptiveMaxPool2d(1), nn.Flatten())
        self.head = nn.Linear(2 * HIDDEN, sum(self.classes) + len(quantities))
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """`images` is (N, SIDE, SIDE, 3) uint8."""
        features = self.trunk(images.float().sub_(self.mean).permute(0, 3, 1, 2))
        # One branch knows where a thing is, and the other finds a thing wherever it is.
        both = torch.cat([self.where(features.flatten(1)), self.what(features)], dim=1)
        *scores, numbers = self.head(both).split([*self.classes, len(self.classes)], dim=1)
        return scores, numbers

    @torch.inference_mode()
    def read(self, image: Array) -> tuple[list[int], list[float]]:
        """Each quantity's likeliest class, and its number."""
        scores, numbers = self(torch.tensor(image)[None])
        return [int(each.argmax()) for each in scores], numbers[0].tolist()


def train(quantities: Sequence[Quantity], images: Array, truths: Array, steps: int) -> Network:
    """A network fitted to these pictures. `truths` has a column per quantity, with NaN for none."""
    known = torch.tensor(np.isfinite(truths))
    lows, highs = np.array([(each.low, each.high) for each in quantities]).T
    numbers = torch.tensor(
        np.nan_to_num((2 * truths - lows - highs) / np.maximum(highs - lows, 1e-12))
    ).float()
    classes = torch.tensor(
        np.array([np.searchsorted(each.cuts, truths[:, k], "right") for k, each in enumerate(quantities)]).T
    )
    continuous = torch.tensor([not each.discrete for each in quantities])
    pictures = torch.from_numpy(images)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        network = Network(quantities).to(memory_format=torch.channels_last)
        network.mean.copy_(torch.tensor(images[:1000].mean(axis=0)))
        filters = [each for each in network.parameters() if each.ndim == 4]
        velocities = [torch.zeros_like(each) for each in filters]
        plain = torch.optim.AdamW([each for each in network.parameters() if each.ndim < 4], fused=True)
        epochs = math.ceil(steps * BATCH / len(images))
        batches = torch.cat([torch.randperm(len(images)) for _ in range(epochs)]).split(BATCH)[:steps]
        for step, batch in enumerate(batches):
            scores, read = network(pictures[batch])
            wrong = [
                functional.cross_entropy(each, classes[batch, k], reduction="none")
                for k, each in enumerate(scores)
            ]
            errors = torch.stack(wrong, dim=1) + NUMBER_WEIGHT * continuous * (read - numbers[batch]).abs()
            network.zero_grad()
            (errors * known[batch]).mean().backward()
            pace = min((step + 1) / (WARM_UP * steps), 1 - step / steps)
            plain.param_groups[0]["lr"] = PLAIN_RATE * pace
            plain.step()
            for weights, velocity in zip(filters, velocities, strict=True):
                _orthogonal_step(weights, velocity, FILTER_RATE * pace)
    trained: Network = network.eval()
    return trained


@torch.no_grad()
def _orthogonal_step(weights: Tensor, velocity: Tensor, rate: float) -> None:
    """The Muon update: momentum, with its singular values pushed toward 1 by Newton-Schulz iteration.

    torch.optim.Muon takes no convolutions, and works in bfloat16, which most CPUs only emulate.
    """
    assert weights.grad is not None
    velocity.lerp_(weights.grad, 1 - MOMENTUM)
    update = weights.grad.lerp(velocity, MOMENTUM).flatten(1)
    tall = len(update) > update.shape[1]
    update = (update.T if tall else update) / (update.norm() + 1e-12)
    for _ in range(5):
        gram = update @ update.T
        update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
    weights.sub_((update.T if tall else update).reshape(weights.shape), alpha=rate)
