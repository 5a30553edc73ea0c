"""How large a picture is when the model gets it, and the settings that keep it readable."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import PIL.Image

from .chat import Chat

# What image processors call tiling.
_TILING_SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan", "split_image", "slice_mode")
_GEMMA_TOKEN_BUDGETS = (140, 280, 560, 1120)


class Resolution:
    """Chooses an image processor's settings. Unless `tiling` is asked for, it tiles only where it must."""

    def __init__(self, chat: Chat, tiling: bool) -> None:
        self._chat, self._processor = chat, chat.processor.image_processor
        self.usual = {switch: tiling for switch in _TILING_SWITCHES if hasattr(self._processor, switch)}
        self.settings, self.side = cache(self._settings), cache(self._side)

    def _settings(self, least_size: int) -> Mapping[str, Any]:
        """The cheapest settings that keep a picture at `least_size`, or else those that come nearest."""
        if not least_size or self._measure(least_size, self.usual) >= least_size:
            return self.usual
        choices = [self.usual, *self._finer(least_size)]
        return max(choices, key=lambda settings: min(self._measure(least_size, settings), least_size))

    def _side(self, side: int, least_size: int) -> int:
        """The side at which the model gets a square picture."""
        return self._measure(side, self.settings(least_size))

    def _finer(self, least_size: int) -> Iterator[dict[str, Any]]:
        """The ways in which this processor can be asked for more pixels, the cheapest first."""
        processor, tiled = self._processor, dict.fromkeys(self.usual, True)
        tile = self._measure(least_size, dict.fromkeys(self.usual, False))
        across = math.ceil(least_size / tile)
        if hasattr(processor, "max_image_size"):  # SmolVLM, Idefics3
            yield tiled | {"size": {"longest_edge": across * tile}}
        if hasattr(processor, "min_patches"):  # InternVL
            yield tiled | {"min_patches": across**2, "max_patches": across**2}
        if hasattr(processor, "max_soft_tokens"):  # Gemma 4
            yield from ({"max_soft_tokens": budget} for budget in _GEMMA_TOKEN_BUDGETS)
        if hasattr(processor, "merge_size"):  # Qwen-VL's two "edges" are areas, and GLM's count each twice
            for area in (least_size**2, 2 * least_size**2):
                yield {"size": {"shortest_edge": area, "longest_edge": 2 * area}}
        yield tiled

    def _measure(self, side: int, settings: Mapping[str, Any]) -> int:
        """No processor tells the size, so count the values that differ between a black and a white square."""
        black, white = (self._pixel_values(side, colour, settings) for colour in ("black", "white"))
        area = int((black != white).sum()) // (3 * getattr(self._processor, "temporal_patch_size", 1))
        # Tiles come with a thumbnail, which adds no detail.
        tile = black.shape[-2:].numel() if black.shape[-3:-2] == (3,) else 1
        return math.isqrt(math.isqrt(area // tile) ** 2 * tile or area)

    def _pixel_values(self, side: int, colour: str, settings: Mapping[str, Any]) -> Any:
        picture = {"type": "image", "image": PIL.Image.new("RGB", (side, side), colour)}
        inputs = self._chat.tensors([[{"role": "user", "content": [picture]}]], False, settings)
        return max(inputs.values(), key=lambda tensor: tensor.numel() if hasattr(tensor, "numel") else 0)
