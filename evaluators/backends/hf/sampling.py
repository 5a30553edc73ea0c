"""Choosing a reply's next token: greedily, at a temperature, or as the checkpoint's authors advise."""

from collections.abc import Mapping
from typing import Any

import torch
import transformers

# In the order in which `generate` applies them, each with the value that it takes if a checkpoint gives none.
_SETTINGS: dict[str, tuple[Any, float]] = {
    "repetition_penalty": (transformers.RepetitionPenaltyLogitsProcessor, 1),
    "temperature": (transformers.TemperatureLogitsWarper, 1),
    "top_k": (transformers.TopKLogitsWarper, 50),
    "top_p": (transformers.TopPLogitsWarper, 1),
    "min_p": (transformers.MinPLogitsWarper, 0),
}


def own_sampling(config: Any) -> dict[str, float]:
    """The settings of a generation config. One that does not sample has a temperature of 0."""
    settings = {
        name: default if getattr(config, name) is None else getattr(config, name)
        for name, (_, default) in _SETTINGS.items()
    }
    if config.do_sample:
        return settings
    return {"repetition_penalty": settings["repetition_penalty"], "temperature": 0}


class Sampler:
    def __init__(self, settings: Mapping[str, float], seed: int) -> None:
        self._steps = [
            step(value if name == "top_k" else float(value))
            for name, (step, _) in _SETTINGS.items()
            if (value := settings.get(name)) and (value != 1 or name == "top_k")
        ]
        self._random = torch.Generator().manual_seed(seed) if settings["temperature"] else None

    def choose(self, logits: torch.Tensor, earlier: list[int]) -> int:
        """The token after the `earlier` ones, which are the prompt's and the reply's."""
        if self._steps:
            tokens, logits = torch.tensor([earlier]), logits.cpu()
            for step in self._steps:
                logits = step(tokens, logits[None])[0]
        if self._random is None:
            return int(logits.argmax())
        return int(torch.multinomial(logits.cpu().softmax(dim=-1), 1, generator=self._random))
