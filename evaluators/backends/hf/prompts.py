"""Prompts as the language model's input vectors, with each picture encoded once."""

import inspect
from dataclasses import dataclass

import torch
from cachetools import LRUCache, cached

from ..messages import Picture, Request
from .checkpoint import Checkpoint

FEATURE_BYTES = 2**30


class CannotShare(Exception):
    """This model must take the plain path. The text says why."""


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    keys: list[int | str]
    """A token, or for an image's token the picture's digest: prompts whose keys start alike start alike."""
    vectors: torch.Tensor
    """(tokens, width)"""
    positions: torch.Tensor
    """(tokens,), or (3, tokens) where images have rows and columns of positions."""


@dataclass(frozen=True)
class _Encoded:
    text: str
    """What the processor writes in place of the picture's placeholder."""
    features: torch.Tensor
    """(image tokens, width), kept on the CPU."""
    grid: torch.Tensor | None


class Prompts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        features: LRUCache[tuple[str, int], _Encoded] = LRUCache(FEATURE_BYTES, lambda x: x.features.nbytes)
        self._encoded = cached(features, lambda picture, least: (picture.digest, least))(self._run_encoder)
        self._compared: set[int] = set()

    def encode(self, request: Request) -> Prompt:
        model, pictures, least = self._checkpoint.model, request.pictures, request.least_size
        images = [self._encoded(picture, least) for picture in pictures]
        tokens = self._tokenize(request, images)
        ids = torch.tensor(tokens)
        is_image = ids == model.config.image_token_id
        digests = [p.digest for p, x in zip(pictures, images, strict=True) for _ in range(len(x.features))]
        if len(digests) != is_image.sum():
            raise CannotShare("its image features do not match its image tokens one to one")
        embed = model.get_input_embeddings()
        vectors = embed(ids.masked_fill(is_image, 0).to(model.device))
        keys: list[int | str] = list(tokens)
        if images:
            vectors[is_image] = torch.cat([one.features for one in images]).to(vectors)
            for place, digest in zip(is_image.nonzero()[:, 0].tolist(), digests, strict=True):
                keys[place] = f"{digest} at {least}"
        if grids := [one.grid for one in images if one.grid is not None]:
            positions, _ = model.base_model.get_rope_index(
                ids[None], mm_token_type_ids=is_image[None].int(), image_grid_thw=torch.cat(grids)
            )
            return Prompt(tokens, keys, vectors, positions[:, 0])
        positions = torch.arange(len(ids))
        return Prompt(tokens, keys, vectors, positions.expand(3, -1) if self._has_grids else positions)

    @property
    def _has_grids(self) -> bool:
        return hasattr(self._checkpoint.model.base_model, "get_rope_index")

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
        features = torch.cat([part.reshape(-1, part.shape[-1]) for part in output.pooler_output])
        grid = inputs["image_grid_thw"].cpu() if self._has_grids else None
        return _Encoded(placeholder["replacement"], features.cpu(), grid)
