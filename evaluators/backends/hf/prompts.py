"""Prompts and replies as tokens that the model can read in any pieces, with each picture encoded once."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from cachetools import LRUCache, cached
from transformers import DynamicLayer

from ..messages import Picture, Request
from .checkpoint import Checkpoint
from .jobs import Job, Row

FEATURE_BYTES = 2**30


class CannotShare(Exception):
    """This model must take the plain path. The text says why."""


@dataclass(slots=True)
class Token:
    """Prompts that start with equal tokens start alike to the model."""

    id: int
    position: tuple[int, ...]
    """One number, or three where pictures have rows and columns of positions."""
    picture: str = ""
    """The digest and size of the picture that it is a part of, if any."""
    features: torch.Tensor | None = field(default=None, compare=False)


@dataclass(eq=False)
class Branch:
    """A row of a job, which has chosen tokens and waits for the logits after them."""

    job: int
    row: Row
    position: tuple[int, ...]
    """Of the last token that the model has read."""
    unread: list[int] = field(default_factory=list)

    def grow(self, logits: torch.Tensor) -> bool:
        """Let the row choose more tokens, if all have been read. False at its end."""
        self.unread = self.unread or self.row(logits)
        return bool(self.unread)

    def take(self, count: int) -> list[Token]:
        """The next tokens for the model to read."""
        ids, self.unread = self.unread[:count], self.unread[count:]
        tokens = [Token(each, tuple(x + step for x in self.position)) for step, each in enumerate(ids, 1)]
        self.position = tokens[-1].position
        return tokens


@dataclass(frozen=True)
class _Encoded:
    text: str
    """What the processor writes in place of the picture's placeholder."""
    features: torch.Tensor
    """(image tokens, layers, width), kept on the CPU. Qwen3-VL feeds more layers than the first."""
    grid: torch.Tensor | None


class Prompts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self.model = checkpoint, checkpoint.model
        self._has_grids = hasattr(self.model.base_model, "get_rope_index")
        features: LRUCache[tuple[str, int], _Encoded] = LRUCache(FEATURE_BYTES, lambda x: x.features.nbytes)
        self._encoded = cached(features, lambda picture, least: (picture.digest, least))(self._run_encoder)
        self._compared: set[int] = set()
        self._output: Any = None
        """The encoder's last output, in whose form the model takes features."""

    def encode(self, request: Request) -> list[Token]:
        pictures, least = request.pictures, request.least_size
        images = [self._encoded(picture, least) for picture in pictures]
        ids = torch.tensor([self._tokenize(request, images)])
        is_image = ids == self.model.config.image_token_id
        if sum(len(one.features) for one in images) != is_image.sum():
            raise CannotShare("its image features do not match its image tokens one to one")
        positions = torch.arange(ids.numel()).expand(3 if self._has_grids else 1, 1, -1)
        if grids := [one.grid for one in images if one.grid is not None]:
            positions, _ = self.model.base_model.get_rope_index(
                ids, mm_token_type_ids=is_image.int(), image_grid_thw=torch.cat(grids)
            )
        tokens = list(map(Token, ids[0].tolist(), map(tuple, positions[:, 0].T.tolist())))
        places = iter(is_image.nonzero()[:, 1].tolist())
        for picture, image in zip(pictures, images, strict=True):
            for features, place in zip(image.features, places, strict=False):
                tokens[place].picture, tokens[place].features = f"{picture.digest} at {least}", features
        return tokens

    def read(
        self, cache: Any, rows: Sequence[Sequence[Token]], wanted: int | torch.Tensor, **given: torch.Tensor
    ) -> torch.Tensor:
        """Add rows of tokens to the cache. Returns the logits at the `wanted` places, or the last so many."""
        given["input_ids"] = torch.tensor([[token.id for token in row] for row in rows])
        positions = torch.tensor([[token.position for token in row] for row in rows])
        given["position_ids"] = positions.movedim(-1, 0).squeeze(0)
        inputs: dict[str, Any] = {name: tensor.to(self.model.device) for name, tensor in given.items()}
        if features := [token.features for row in rows for token in row if token.features is not None]:
            layers = torch.stack(features, dim=1).to(self.model.device)
            as_tensor = torch.is_tensor(self._output.pooler_output)
            first, *deeper = (layer[None] if as_tensor else [layer] for layer in layers)
            deep = {"deepstack_features": deeper} if deeper else {}
            inputs["mm_encoder_outputs"] = {"image": type(self._output)(pooler_output=first, **deep)}
        logits: torch.Tensor = self.model(**inputs, cache=cache, use_cache=True, logits_to_keep=wanted).logits
        return logits

    def _tokenize(self, request: Request, images: list[_Encoded]) -> list[int]:
        """The processor's tokens, without its resizing every picture again to count them."""
        checkpoint, tokenizer = self._checkpoint, self._checkpoint.tokenizer
        first, *rest = checkpoint.text(request).split(checkpoint.processor.image_token)
        if len(rest) != len(images):
            raise CannotShare("its chat template does not write one placeholder for each image")
        text = first + "".join(one.text + piece for one, piece in zip(images, rest, strict=True))
        begun = tokenizer.bos_token is not None and text.startswith(tokenizer.bos_token)
        tokens: list[int] = tokenizer.encode(text, add_special_tokens=not begun)
        # A processor can have settings unknown here, so compare once for no picture, one and several.
        if (kind := min(len(images), 2)) not in self._compared:
            if tokens != checkpoint.inputs([request])["input_ids"][0].tolist():
                raise CannotShare("its processor lays out a prompt in a way of its own")
            self._compared.add(kind)
        return tokens

    def _run_encoder(self, picture: Picture, least: int) -> _Encoded:
        processor, model = self._checkpoint.processor, self._checkpoint.model
        inputs = processor(
            images=[[picture.pil()]],
            text=[processor.image_token],
            return_text_replacement_offsets=True,
            **self._checkpoint.resolution.settings(least),
        )
        ((placeholder,),) = inputs.pop("text_replacement_offsets")
        inputs = inputs.convert_to_tensors("pt").to(model.device, dtype=model.dtype)
        encoder = model.base_model.get_image_features
        wanted = {*inspect.signature(encoder).parameters, "image_sizes"}
        output = encoder(**{name: inputs[name] for name in wanted & inputs.keys()}, return_dict=True)
        self._output = output
        layers = (output.pooler_output, *output.get("deepstack_features", ()))
        features = torch.stack([torch.cat([x.flatten(end_dim=-2) for x in layer]) for layer in layers], dim=1)
        grid = inputs["image_grid_thw"].cpu() if self._has_grids else None
        return _Encoded(placeholder["replacement"], features.cpu(), grid)


def branches(number: int, job: Job, prompt: Sequence[Token], logits: torch.Tensor) -> list[Branch]:
    """The job's rows that go on after the logits at the end of its prompt."""
    return [one for row in job.rows() if (one := Branch(number, row, prompt[-1].position)).grow(logits)]


def common_length(one: Sequence[Token], other: Sequence[Token]) -> int:
    """How many leading tokens are equal."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def fork(cache: Any) -> Any:
    """A cache that can grow apart. Attention layers replace their tensors, and others write in theirs."""
    forked = copy.copy(cache)
    forked.layers = [copy.copy(x) if isinstance(x, DynamicLayer) else copy.deepcopy(x) for x in cache.layers]
    return forked
