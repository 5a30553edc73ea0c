"""Reading each request of a batch onto its own copy of the prefix's cache, under the model's own masks.

This suits sliding windows, recurrent layers and pictures whose tokens see ahead, since no token lies between
a prefix and its suffix. To write the replies, the caches are stacked into a batch that is padded on the left.
"""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionLayer

from .jobs import ROWS_AT_ONCE, Job
from .prompts import Branch, Prompts, Token, branches, common_length, fork


class Forked:
    def __init__(self, prompts: Prompts, empty_cache: Any) -> None:
        self._prompts = prompts
        parameters = inspect.signature(prompts.model.forward).parameters
        self._picture_marks = parameters.keys() & {"token_type_ids", "mm_token_type_ids"}
        self._last: list[Token] = []
        self._kept = {0: empty_cache}
        """Caches of the last prefix's first tokens, by their number. Such a cache cannot be wound back."""

    def run(self, jobs: Sequence[Job], prompts: Sequence[list[Token]], shared: int) -> Iterator[int]:
        """Yield each job's number as it finishes. The prompts' first `shared` tokens are the same."""
        prefix = self._prefix(prompts[0][:shared])
        waiting: dict[Branch, Any] = {}
        for number, (job, prompt) in enumerate(zip(jobs, prompts, strict=True)):
            cache, logits = self._extended(prefix, prompt, shared)
            waiting |= (own := dict.fromkeys(branches(number, job, prompt, logits), cache))
            if not own:
                yield number
        while active := list(waiting)[: max(len(jobs), ROWS_AT_ONCE)]:
            lengths = torch.tensor([len(prompts[one.job]) for one in active])
            mask = torch.arange(int(lengths.max()), 0, -1) <= lengths[:, None]
            cache = _stacked([waiting.pop(one) for one in active])
            while active:
                step = min(len(one.unread) for one in active)
                mask = torch.nn.functional.pad(mask, (0, step), value=True)
                ends = self._prompts.read(cache, [one.take(step) for one in active], 1, attention_mask=mask)
                rows = [row for row, one in enumerate(active) if one.grow(ends[row, 0])]
                going = [active[row] for row in rows]
                yield from sorted({one.job for one in active} - {one.job for one in (*going, *waiting)})
                if 0 < len(going) < len(active):
                    cache.reorder_cache(torch.tensor(rows))
                    mask = mask[rows]
                active = going

    def _prefix(self, tokens: list[Token]) -> Any:
        """The cache of these tokens. One is also kept where they part from the last, as the next may too."""
        common, self._last = common_length(self._last, tokens), tokens
        usable = sorted(length for length in self._kept if length <= common)
        start = usable[-1]
        self._kept = {length: self._kept[length] for length in (0, *usable[-2:])}
        for end in (common, len(tokens)):
            if end > start:
                self._kept[end], start = self._extended(self._kept[start], tokens[:end], start)[0], end
        return self._kept[start]

    def _extended(self, cache: Any, tokens: list[Token], start: int) -> tuple[Any, torch.Tensor]:
        """A copy of the cache of the tokens before `start` that holds them all, and the logits after them."""
        cache, in_picture = fork(cache), torch.tensor([[bool(token.picture) for token in tokens]]).long()
        marks = dict.fromkeys(self._picture_marks, in_picture)
        return cache, self._prompts.read(cache, [tokens[start:]], 1, **marks)[0, 0]


def _stacked(caches: Sequence[Any]) -> Any:
    """The caches as the rows of one, padded on the left. It counts the tokens of the longest."""
    stacked = fork(max(caches, key=lambda cache: cache.get_seq_length()))
    for layer, *rows in zip(stacked.layers, *(cache.layers for cache in caches), strict=True):
        if isinstance(layer, DynamicLayer):
            for name in ("keys", "values"):
                parts, length = [getattr(row, name) for row in rows], getattr(layer, name).shape[-2]
                padded = [torch.nn.functional.pad(x, (0, 0, length - x.shape[-2], 0)) for x in parts]
                setattr(layer, name, torch.cat(padded))
        elif isinstance(layer, LinearAttentionLayer):
            layer.conv_states[0] = torch.cat([row.conv_states[0] for row in rows])
            layer.recurrent_states[0] = torch.cat([row.recurrent_states[0] for row in rows])
    return stacked
