"""A request as rows of tokens that grow from the model's logits. Both paths drive these."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ....core.errors import InputError
from ...parsing.thoughts import THOUGHT_MARKERS, open_thought, split_thought
from ..cache import request_key
from ..messages import Reply, Request, Usage, ranked
from ..token_limit import LOOPED, is_looping
from .checkpoint import Checkpoint
from .grammar import Grammar
from .option_tree import OptionTree, Tokens
from .sampling import Sampler

Row = Callable[[torch.Tensor], list[int]]
"""Takes the logits after its last token. Gives its tokens up to the next logits that it needs, or none."""
ROWS_AT_ONCE = 4  # or one for each job, where each row holds a whole prompt: a ranking can have dozens


class Unanswerable(Exception):
    """This request cannot be answered, though others may be."""


def _room(prompt: list[int], least: int, checkpoint: Checkpoint) -> int:
    """How many tokens of the context are left for the reply."""
    if len(prompt) + least > checkpoint.context:
        raise Unanswerable(
            f"The prompt has {len(prompt)} tokens, and {checkpoint.name} reads {checkpoint.context} with its "
            "reply. Use fewer `shots` or smaller images."
        )
    return checkpoint.context - len(prompt)


class Writing:
    """Generates text until a stop token, the limit, the end of the context or, with no limit, a loop."""

    def __init__(self, request: Request, checkpoint: Checkpoint) -> None:
        self.request, self._checkpoint, self.steps = request, checkpoint, 0
        self._opening = open_thought(checkpoint.text(request))

    def admit(self, prompt: list[int]) -> None:
        self._prompt, room = prompt, _room(prompt, 1, self._checkpoint)
        self.steps = min(self.request.decoding.max_tokens or room, room)

    def rows(self) -> list[Row]:
        self._tokens: list[int] = []
        self._stopped, self._why_cut = False, ""
        # The draws depend on neither the batch nor the limit, so a raised limit gives the same reply whole.
        unlimited = replace(self.request, decoding=replace(self.request.decoding, max_tokens=None))
        sampling = self._checkpoint.sampling_for(self.request)
        seed = int(request_key({}, unlimited)[:15], 16) if sampling["temperature"] else 0
        self._sampler = Sampler(sampling, seed)
        return [self._next]

    def reply(self) -> Reply:
        text = self._opening + self._checkpoint.decode(self._tokens).strip()
        usage = Usage(len(self._prompt), len(self._tokens))
        return Reply(text, "ok" if self._stopped else "truncated", self._why_cut, usage=usage)

    def _next(self, logits: torch.Tensor) -> list[int]:
        token = self._choose(_checked(logits))
        self._stopped = token in self._checkpoint.stop_tokens
        if self._stopped:
            return []
        self._tokens.append(token)
        return [] if self._is_cut() else [token]

    def _choose(self, logits: torch.Tensor) -> int:
        return self._sampler.choose(logits, self._prompt + self._tokens)

    def _is_cut(self) -> bool:
        limit = self.request.decoding.max_tokens
        if len(self._tokens) == self.steps != limit:
            self._why_cut = f"The reply filled the model's context of {self._checkpoint.context} tokens."
        elif limit is None and len(self._tokens) % 64 == 0 and is_looping("".join(map(chr, self._tokens)), 1):
            self._why_cut = LOOPED
        return len(self._tokens) == self.steps or bool(self._why_cut)


class Constrained(Writing):
    """Generates JSON that fits the request's schema, after any thought that the template or model opens."""

    def rows(self) -> list[Row]:
        self._grammar = Grammar(self._checkpoint.grammar_tokenizer, self.request.schema or {})
        self._closing = dict(THOUGHT_MARKERS).get(self._opening, "")
        self._forced: list[int] = []
        self._thought_end = 0
        self._answer_start: int | None = None
        return super().rows()

    def reply(self) -> Reply:
        decode, tokens = self._checkpoint.decode, self._tokens
        thought = self._opening + decode(tokens if self._closing else tokens[: self._thought_end])
        answer = "" if self._answer_start is None else decode(tokens[self._answer_start :])
        return replace(super().reply(), text=answer.strip(), reasoning=split_thought(thought)[0])

    def _next(self, logits: torch.Tensor) -> list[int]:
        """Most tokens of JSON are the only ones that the schema allows, and so need no logits."""
        start = len(self._tokens)
        while True:
            logits = _checked(logits)
            if self._closing:
                self._think(logits)
            elif self._answer_start is not None or not self._lead_in(logits):
                self._tokens.append(self._choose(self._grammar.restrict(logits)))
                self._grammar.take(self._tokens[-1])
                self._stopped = self._grammar.finished
            if self._stopped or self._is_cut():
                return []
            if self._answer_start is None or self._grammar.has_choice:
                return self._tokens[start:]
            logits = torch.zeros_like(logits)

    def _lead_in(self, logits: torch.Tensor) -> bool:
        """Take the model's free choice if it is a line break or opens a thought. Else start the JSON."""
        token, decode = self._choose(logits), self._checkpoint.decode
        lead = decode([*self._tokens[self._thought_end :], token])
        begun = lead.lstrip("\n")
        if decode([token]) and token not in self._checkpoint.stop_tokens and len(lead) - len(begun) <= 2:
            self._closing = next((end for start, end in THOUGHT_MARKERS if begun.startswith(start)), "")
            if self._closing or any(start.startswith(begun) for start, _ in THOUGHT_MARKERS):
                self._tokens.append(token)
                return True
        self._answer_start = len(self._tokens)
        return False

    def _think(self, logits: torch.Tensor) -> None:
        """Take the thought's next token. A model that would stop there has its thought closed instead."""
        token = self._choose(logits)
        if not self._forced and token in self._checkpoint.stop_tokens:
            self._forced = self._checkpoint.tokenizer.encode(self._closing, add_special_tokens=False)
        self._tokens.append(self._forced.pop(0) if self._forced else token)
        # The marker has no more tokens than characters.
        latest = self._tokens[max(self._thought_end, len(self._tokens) - len(self._closing)) :]
        if self._closing in self._checkpoint.decode(latest):
            self._closing, self._thought_end = "", len(self._tokens)


class Ranking:
    """Finds the likelihood of each of the request's options."""

    def __init__(self, request: Request, checkpoint: Checkpoint) -> None:
        if opening := open_thought(checkpoint.text(request)):
            raise InputError(
                f"The chat template of {checkpoint.name} ends in {opening}, so likelihoods would rank the "
                'first words of a thought. Use `scoring="generate"`, or turn thinking off, usually with '
                """`template_args` '{"enable_thinking": false}'."""
            )
        self.request, self._checkpoint = request, checkpoint
        try:
            self._tree = OptionTree(request.options, self._tokenize)
        except ValueError as error:
            raise Unanswerable(str(error)) from error
        self.steps = 1 + max(map(len, self._tree.paths()))

    def admit(self, prompt: list[int]) -> None:
        _room(prompt, self.steps, self._checkpoint)
        self._usage = Usage(len(prompt), 0)

    def rows(self) -> list[Row]:
        self._fork_scores: dict[Tokens, list[float]] = {}
        return [partial(self._follow, path, []) for path in self._tree.paths()]

    def reply(self) -> Reply:
        reply = ranked(self.request.options, self._tree.log_probabilities(self._fork_scores))
        return replace(reply, usage=self._usage)

    def _follow(self, path: Tokens, taken: list[int], logits: torch.Tensor) -> list[int]:
        if tokens := self._tree.forks.get(tuple(taken)):
            self._fork_scores[tuple(taken)] = _checked(logits).log_softmax(dim=-1)[tokens].tolist()
        following = list(path[len(taken) : len(taken) + 1])
        taken += following
        return following

    def _tokenize(self, text: str) -> set[Tokens]:
        """The text's tokens alone and after a line break: some tokenizers put a space before a lone text."""
        alone, lead, after = (
            tuple(self._checkpoint.tokenizer.encode(piece, add_special_tokens=False))
            for piece in (text, ".\n", f".\n{text}")
        )
        return {alone, after[len(lead) :]} if after[: len(lead)] == lead else {alone}


Job = Writing | Ranking
"""It must `admit` the prompt's tokens, then gives `rows` of at most `steps` logits, and then its `reply`."""


def job_for(request: Request, checkpoint: Checkpoint) -> Job:
    if request.options:
        return Ranking(request, checkpoint)
    return Constrained(request, checkpoint) if request.schema else Writing(request, checkpoint)


def _checked(logits: torch.Tensor) -> torch.Tensor:
    if not math.isfinite(float(logits.max())):
        raise Unanswerable("The model's logits are not finite. Try `dtype=bfloat16` or float32.")
    return logits.float()
