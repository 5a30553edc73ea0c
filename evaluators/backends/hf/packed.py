"""Reading a batch as one sequence with one key-value cache, for models with only full, causal attention.

An attention mask lets each token see the prefix and its own request's tokens, and each token carries the
position that it would have alone. So nothing is padded, and the prefix is not copied for each request.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .jobs import Job
from .prompts import Branch, Prompts, Token, branches, common_length, fork

PIECE = 384  # tokens read at once; masked attention costs as much as any, and short pieces have less of it
_PREFIX = -1  # the owner of the tokens that every request sees


class Packed:
    def __init__(self, prompts: Prompts, empty_cache: Any) -> None:
        self._prompts, self._empty = prompts, empty_cache
        self._kept: tuple[list[Token], Any] = [], empty_cache

    def run(self, jobs: Sequence[Job], prompts: Sequence[list[Token]], shared: int) -> Iterator[int]:
        """Yield each job's number as it finishes. The prompts' first `shared` tokens are the same."""
        prefix, in_prefix = self._prefix(prompts[0][:shared]), torch.full((shared,), _PREFIX)
        active: list[Branch] = []
        tails, owners = [], [in_prefix]
        for numbers in _in_pieces([len(prompt) - shared for prompt in prompts]):
            cache = fork(prefix)
            seen, ends = self._read(cache, in_prefix, [(n, n, prompts[n][shared:]) for n in numbers])
            for number, logits in zip(numbers, ends, strict=True):
                active += (own := branches(number, jobs[number], prompts[number], logits))
                if not own:
                    yield number
            if active:
                tails.append([(x.keys[..., shared:, :], x.values[..., shared:, :]) for x in cache.layers])
                owners.append(seen[shared:])
        if active:
            cache = _joined(prefix, tails)
            del tails
            yield from self._decode(dict(enumerate(active, len(jobs))), cache, torch.cat(owners))

    def _prefix(self, tokens: list[Token]) -> Any:
        """The cache of these tokens. What the last batch's prefix had of them is reused."""
        last, kept = self._kept
        reused = common_length(last, tokens)
        cache = fork(kept if reused else self._empty)
        if reused:
            cache.crop(reused - len(last))
        if new := tokens[reused:]:
            self._read(cache, torch.full((reused,), _PREFIX), [(_PREFIX, _PREFIX, new)])
        self._kept = tokens, cache
        return cache

    def _decode(self, active: dict[int, Branch], cache: Any, owners: torch.Tensor) -> Iterator[int]:
        """Grow the branches, each the owner of its own tokens, and yield each job's number as it ends."""
        while active:
            runs = [(one.job, owner, one.take(len(one.unread))) for owner, one in active.items()]
            owners, ends = self._read(cache, owners, runs)
            going = {x: active[x] for x, logits in zip(active, ends, strict=True) if active[x].grow(logits)}
            jobs = {one.job for one in going.values()}
            yield from sorted({one.job for one in active.values()} - jobs)
            if 0 < len(going) < len(active):
                # One long reply must not go on attending over the tokens of those that have ended.
                needed = torch.isin(owners, torch.tensor([_PREFIX, *jobs, *going]))
                owners = owners[needed]
                for layer in cache.layers:
                    layer.keys, layer.values = layer.keys[..., needed, :], layer.values[..., needed, :]
            active = going

    def _read(
        self, cache: Any, owners: torch.Tensor, runs: Sequence[tuple[int, int, list[Token]]]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Add runs of tokens, each with its job and its owner, to a cache whose tokens have these `owners`.

        Returns the owners of all the cache's tokens, and the logits at the end of each run.
        """
        tokens = [token for *_, run in runs for token in run]
        job, own = torch.tensor([(job, owner) for job, owner, run in runs for _ in run]).T
        last = torch.cat([own[1:] != own[:-1], torch.tensor([True])])
        logits, dtype = [], self._prompts.model.dtype
        for start in range(0, len(tokens), PIECE):
            piece, past = slice(start, start + PIECE), len(owners)
            owners = torch.cat([owners, own[piece]])
            visible = (owners == _PREFIX) | (owners == job[piece, None]) | (owners == own[piece, None])
            mask = torch.where(visible.tril(past), 0, torch.finfo(dtype).min).to(dtype)[None, None]
            wanted = last[piece].nonzero()[:, 0]
            logits.append(self._prompts.read(cache, [tokens[piece]], wanted, attention_mask=mask)[0])
        return owners, torch.cat(logits)


def _in_pieces(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The suffixes' numbers in runs that fit in a piece. A longer suffix is a run by itself."""
    run: list[int] = []
    for number, length in enumerate(lengths):
        if run and sum(lengths[n] for n in run) + length > PIECE:
            yield run
            run = []
        run.append(number)
    yield run


def _joined(prefix: Any, tails: Sequence[Sequence[tuple[torch.Tensor, torch.Tensor]]]) -> Any:
    cache = fork(prefix)
    for number, parts in enumerate(zip(*tails, strict=True)):
        keys, values = zip(*parts, strict=True)
        cache.update(torch.cat(keys, dim=-2), torch.cat(values, dim=-2), number)
    return cache
