"""The shared path: a batch's common prefix is read once, and its suffixes are packed behind it.

The whole batch is one sequence with one key-value cache. An attention mask lets each token see the prefix and
its own request's tokens, and each token carries the position that it would have alone. So nothing is padded,
and the prefix is not copied for each request.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from .checkpoint import Checkpoint
from .jobs import Job, Row
from .prompts import CannotShare, Prompt, Prompts

# Architectures in which image features simply stand in for tokens, under causal attention.
# The tests hold each of them to the plain path.
ARCHITECTURES = ("idefics3", "internvl", "llava", "qwen2_5_vl", "qwen2_vl", "smolvlm")
PIECE = 384  # tokens read at once; masked attention costs as much as any, and short pieces have less of it
_PREFIX = -1  # the owner of the tokens that every request sees


@dataclass
class _Active:
    """A row that has chosen a token and waits for the logits after it."""

    job: int
    name: int
    row: Row
    position: int
    token: int = 0


class SharedPath:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.model.config
        text = config.get_text_config()
        if config.model_type not in ARCHITECTURES:
            raise CannotShare(f"{config.model_type} is not among the architectures known to allow it")
        empty = transformers.DynamicCache(config=config)
        if any(type(layer) is not transformers.DynamicLayer for layer in empty.layers):
            raise CannotShare("it has sliding-window or recurrent layers")
        if (getattr(text, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
            raise CannotShare("its position encoding changes with the prompt's length")
        if text._attn_implementation not in ("sdpa", "eager"):
            raise CannotShare(f"its attention, {text._attn_implementation}, takes no custom mask")
        self._model = checkpoint.model
        self._prompts = Prompts(checkpoint)
        self._kept: tuple[list[int | str], Any] = [], empty

    @torch.inference_mode()
    def run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield each job as it finishes."""
        prompts = [self._prompts.encode(job.request) for job in jobs]
        for job, prompt in zip(jobs, prompts, strict=True):
            job.admit(prompt.tokens)
        # Each request keeps at least its last token, which gives its first logits.
        shared = min(_common_length(prompts[0].keys, prompt.keys[:-1]) for prompt in prompts)
        prefix = self._prefix(prompts[0], shared)
        active: list[_Active] = []
        tails, owners = [], [torch.full((shared,), _PREFIX)]
        for numbers in _packed([len(prompt.keys) - shared for prompt in prompts]):
            branch = _fork(prefix)
            own = torch.cat([torch.full((len(prompts[n].keys) - shared,), n) for n in numbers])
            vectors = torch.cat([prompts[n].vectors[shared:] for n in numbers])
            positions = torch.cat([prompts[n].positions[..., shared:] for n in numbers], dim=-1)
            for number, logits in zip(numbers, self._read(branch, vectors, positions, own), strict=True):
                position = int(prompts[number].positions.max()) + 1
                before = len(active)
                for row in jobs[number].rows():
                    if (token := row(logits)) is not None:
                        active.append(_Active(number, len(jobs) + len(active), row, position, token))
                if len(active) == before:
                    yield jobs[number]
            if active:
                tails.append([(x.keys[..., shared:, :], x.values[..., shared:, :]) for x in branch.layers])
                owners.append(own)
        if active:
            cache = _joined(prefix, tails)
            del tails, branch
            for number in self._decode(active, cache, torch.cat(owners), prompts[0].positions.shape[:-1]):
                yield jobs[number]

    def _prefix(self, prompt: Prompt, length: int) -> Any:
        """The cache of the prompt's first tokens. What the last batch's prefix had of them is reused."""
        keys, kept = self._kept
        reused = _common_length(keys, prompt.keys[:length])
        cache = _fork(kept) if reused else transformers.DynamicCache(config=self._model.config)
        if reused:
            cache.crop(reused - len(keys))
        if length > reused:
            new = slice(reused, length)
            self._read(cache, prompt.vectors[new], prompt.positions[..., new], torch.zeros(length - reused))
        self._kept = prompt.keys[:length], cache
        return cache

    def _read(
        self, cache: Any, vectors: torch.Tensor, positions: torch.Tensor, own: torch.Tensor
    ) -> torch.Tensor:
        """Add tokens that see the cache and their owner's tokens. Returns the logits at each owner's end."""
        owners = torch.cat([torch.full((cache.get_seq_length(),), _PREFIX), own])
        last = torch.cat([own[1:] != own[:-1], torch.tensor([True])])
        logits = []
        for start in range(0, len(own), PIECE):
            piece, past = slice(start, start + PIECE), cache.get_seq_length()
            seen = owners[: past + len(own[piece])]
            visible = ((seen == _PREFIX) | (seen == own[piece, None])).tril(past)
            logits.append(self._forward(cache, vectors[piece], positions[..., piece], visible, last[piece]))
        return torch.cat(logits)

    def _decode(
        self, active: list[_Active], cache: Any, owners: torch.Tensor, axes: torch.Size
    ) -> Iterator[int]:
        """Grow every row by a token at a time, and yield each job's number when its last row ends."""
        while active:
            job, name, position, token = torch.tensor(
                [(x.job, x.name, x.position, x.token) for x in active]
            ).T
            owners = torch.cat([owners, name])
            visible = (owners == _PREFIX) | (owners == job[:, None]) | (owners == name[:, None])
            vectors = self._model.get_input_embeddings()(token.to(self._model.device))
            everyone = torch.ones(len(active), dtype=torch.bool)
            logits = self._forward(cache, vectors, position.expand(*axes, -1), visible, everyone)
            going = []
            for one, own_logits in zip(active, logits, strict=True):
                if (chosen := one.row(own_logits)) is not None:
                    going.append(_Active(one.job, one.name, one.row, one.position + 1, chosen))
            yield from sorted({one.job for one in active} - {one.job for one in going})
            if 0 < len(going) < len(active):
                # One long reply must not go on attending over the tokens of those that have ended.
                needed = torch.isin(owners, torch.tensor([(_PREFIX, one.job, one.name) for one in going]))
                owners = owners[needed]
                for layer in cache.layers:
                    layer.keys, layer.values = layer.keys[..., needed, :], layer.values[..., needed, :]
            active = going

    def _forward(
        self,
        cache: Any,
        vectors: torch.Tensor,
        positions: torch.Tensor,
        visible: torch.Tensor,
        wanted: torch.Tensor,
    ) -> torch.Tensor:
        device, dtype = vectors.device, vectors.dtype
        mask = torch.zeros(visible.shape, dtype=dtype, device=device)
        output = self._model(
            inputs_embeds=vectors[None],
            position_ids=positions.unsqueeze(-2).to(device),
            attention_mask=mask.masked_fill_(~visible.to(device), torch.finfo(dtype).min)[None, None],
            cache=cache,
            use_cache=True,
            logits_to_keep=wanted.nonzero()[:, 0],
        )
        logits: torch.Tensor = output.logits[0]
        return logits


def _common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many leading items are equal."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def _packed(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The suffixes' numbers in runs that fit in a piece. A longer suffix is a run by itself."""
    run: list[int] = []
    for number, length in enumerate(lengths):
        if run and sum(lengths[n] for n in run) + length > PIECE:
            yield run
            run = []
        run.append(number)
    yield run


def _fork(cache: Any) -> Any:
    """A cache that can grow apart. Layers replace their tensors rather than write in them."""
    fork = copy.copy(cache)
    fork.layers = [copy.copy(layer) for layer in cache.layers]
    return fork


def _joined(prefix: Any, tails: Sequence[Sequence[tuple[torch.Tensor, torch.Tensor]]]) -> Any:
    cache = _fork(prefix)
    for number, parts in enumerate(zip(*tails, strict=True)):
        keys, values = zip(*parts, strict=True)
        cache.update(torch.cat(keys, dim=-2), torch.cat(values, dim=-2), number)
    return cache
