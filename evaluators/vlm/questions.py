"""One file under one run's options: each row's questions, the requests that ask them, and their records."""

import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.store.layout import Array, rank_in_split
from ...datasets.store.pairs import PairsFile, open_pairs
from ...datasets.store.row import Pair
from ...scm import stream
from ...scm.noise import permutation
from ..backends.baselines.registry import Baselines
from ..backends.messages import Decoding, Message, Request
from ..parsing import split_thought
from ..tasks.answers import MOST_ANSWERS
from ..tasks.loading import BUILT_IN
from ..tasks.question import Question, StackedPicture
from ..tasks.records import Answer, FileFacts, Moves, Record
from ..tasks.task import Task
from .options import PromptOptions, QuestionOptions
from .prompts import Prompter, Wording, load_templates, placed_pictures, with_pictures, without_pictures
from .rows import Cell, scorable_record

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class Item:
    """A question as it is asked."""

    task: Task
    pair: Pair
    question: Question
    answer: Answer
    seed: int
    of_row: Any
    """The keys that the records of its row's questions have in common."""
    demonstrations: Sequence[int]
    """The positions of the support rows that come before it."""
    wording: Wording
    position: int
    """Of its row in the file."""
    moves: Moves = ()
    earlier: tuple[Message, ...] = ()
    """In a task of several turns, the conversation of those moves."""


class Coverage(NamedTuple):
    """The rows of a split that a task has questions about."""

    positions: Array
    questions: int


class Support:
    """The rows that can demonstrate a task. If `balanced`, each target has its own pool."""

    def __init__(self, pairs: PairsFile, task: str, positions: Array, *, balanced: bool) -> None:
        self._pairs, self._task, self._pools = pairs, task, [positions]
        self._groups = pairs.read("index") // pairs.design.counterfactuals
        if balanced:
            targets = pairs.read("target")[positions]
            self._pools = [positions[targets == each] for each in np.unique(targets)]

    def draw(self, count: int, key: str, apart_from: int | None = None) -> list[int]:
        """The positions of distinct rows, none of which has the before state of the row at `apart_from`.

        The pools take turns in a random order, so that the targets' counts differ by at most one for as
        long as each has rows left.
        """
        pools, rng = self._pools, stream("demonstrations", key)
        if apart_from is not None:
            pools = [pool[self._groups[pool] != self._groups[apart_from]] for pool in pools]
        if count > (size := sum(map(len, pools))):
            raise InputError(
                f"`shots={count}` needs {count} support rows, and {self._pairs.path} has {size} for the "
                f"{self._task} task. Use fewer shots, or generate a larger file."
            )
        pools = [pools[place] for place in permutation(len(pools), rng)]
        chosen: list[int] = []
        for taken, pool in product(range(count), pools):
            if taken < len(pool) and len(chosen) < count:
                chosen.append(_draw_another(pool, chosen, rng))
        return [chosen[place] for place in permutation(count, rng)]


def _draw_another(pool: Array, taken: Sequence[int], rng: random.Random) -> int:
    while (position := int(pool[int(rng.random() * len(pool))])) in taken:
        pass
    return position


class QuestionSet:
    """The questions of one file. Each row gives `items`, and each item gives a `request` and a `record`."""

    def __init__(self, file: StrPath, options: QuestionOptions | None = None, split: str = "query") -> None:
        self.pairs: PairsFile = open_pairs(file)
        self.options, self.split = options or QuestionOptions(), split
        self.framing = self.options.framing
        self.tasks = supported_tasks(self.options, self.pairs.tasks, self.pairs.path)
        self._drop_meaningless_tasks()
        if not self.pairs.size and self.options.images and self.options.state == "image":
            raise InputError(f'{self.pairs.path} has no pictures. Ask about it with `state="text"`.')
        self.positions = self.pairs.legible_positions(split)[: self.options.limit]
        if not len(self.positions):
            raise InputError(f"{self.pairs.path} has no {split} row to ask about. Generate more rows.")
        self.indices = self.pairs.read("index")
        last_index = int(self.indices[self.positions].max())
        self.facts = replace(FileFacts.of(self.pairs, len(self.positions)), last_index=last_index)
        if any(each.target and not each.askable for each in self.pairs.variables):
            unlabelled = sum(not self.pairs[int(position)].askable for position in self.positions)
            self.facts = replace(self.facts, unlabelled=unlabelled)
        self.one_task_per_row = False
        self.sampled = False
        """Whether the one who answers draws at random whatever it is sent, so that seeds share no reply."""
        self.baselines = Baselines(self.pairs, self.framing)
        self.skip = 0
        """How many of its first rows a run has asked already, and so passes over."""
        self.templates = load_templates(self.options.templates, self.options.asked)
        self._prompter = Prompter(self.facts, self.templates, self.options)
        # Keeping a demonstration keeps its pictures' digests, which every cache key needs.
        self._shown = lru_cache(maxsize=1024)(self.items)
        self._pair = lru_cache(maxsize=64)(self.pairs.__getitem__)
        self._support = cache(self._find_support)

    def _drop_meaningless_tasks(self) -> None:
        """A task that the user named, or the last one, is refused instead."""
        for name, task in list(self.tasks.items()):
            if reason := task.reason_to_skip(self.pairs):
                if self.options.tasks is not None or len(self.tasks) == 1:
                    raise InputError(f"{reason} Choose other `tasks`, or another file.")
                _log.warning("%s It is left out.", reason)
                del self.tasks[name]

    def cells(self) -> Iterator[Cell]:
        """The entries of the summary that this file gives."""
        for task in self.tasks.values():
            # On a fixed graph a demonstration would give the graph away, and an episode has no right moves.
            undemonstrated = (task.asks_graph and self.facts.fixed_graph) or task.multi_turn
            for shots in (0,) if undemonstrated else self.options.all_shots:
                yield Cell(self.facts.fingerprint, task.name, self.options.protocol, shots)

    def seeded(self, cell: Cell) -> bool:
        """Whether the seed changes this cell's requests or replies."""
        shuffled = cell.protocol == "strict" and self.tasks[cell.task].kind.has_options
        return cell.shots > 0 or shuffled or self.sampled or self.options.sampled(self.tasks[cell.task])

    def count_records(self) -> int:
        return len(self.options.all_seeds) * sum(self.queries[cell.task].questions for cell in self.cells())

    @cached_property
    def queries(self) -> dict[str, Coverage]:
        """By task, the rows that it asks about."""
        return self._coverage(self.positions, list(self.tasks.values()))

    def share_rows(self, task_names: Sequence[str]) -> None:
        """Give each row to just one of these tasks. Its index alone decides which, the same in any file.

        Targets go round in order, so the tasks take their turns in a shuffled one.
        """

        def task_of(index: int) -> str:
            turn, place = divmod(rank_in_split(index // self.facts.group_size), len(task_names))
            return task_names[permutation(len(task_names), stream("dealing", turn))[place]]

        owners = np.array([task_of(int(index)) for index in self.indices[self.positions]])
        self.one_task_per_row, self.queries = True, {}
        for name, task in self.tasks.items():
            if name not in owners:
                raise InputError(
                    f"A person gets each row in one task only, and {self.pairs.path} has too few rows to "
                    f"give {name} one. Raise `limit`, generate more rows, or choose fewer `tasks`."
                )
            self.queries |= self._coverage(self.positions[owners == name], [task])

    def _coverage(self, positions: Array, tasks: Sequence[Task]) -> dict[str, Coverage]:
        counts = np.zeros((len(tasks), len(positions)), int)
        for place, position in enumerate(positions):
            pair = self.pairs[int(position)]
            counts[:, place] = [len(task.questions(self.pairs, pair, self.framing)) for task in tasks]
        return {
            task.name: Coverage(positions[own > 0], int(own.sum()))
            for task, own in zip(tasks, counts, strict=True)
        }

    def items(
        self, position: int, task_name: str, shots: int = 0, seed: int = 0, moves: Moves = ()
    ) -> list[Item]:
        """The questions of the row at this position in the file, or the turn that follows some `moves`."""
        task, pair = self.tasks[task_name], self._pair(int(position))
        posed = task.questions(self.pairs, pair, self.framing, seed, moves)
        apart_from = position if self.split == "support" else None
        shown = self._support(task).draw(shots, posed[0][0].key, apart_from) if shots and posed else ()
        of_row: dict[str, object] = {
            "state_digest": self.pairs.state_digest(pair),
            "changed": sum(pair.before.labels[x.name] != pair.after.labels[x.name] for x in pair.variables),
        }
        if self.options.state == "text":
            of_row["state"] = "text"
        if posed and posed[0][0].subject:
            of_row["questions"] = len(posed)
        if shown:
            of_row["demonstrations"] = self.indices[list(shown)].tolist()
        word = self._prompter.word
        return [
            Item(task, pair, question, answer, seed, of_row, shown, word(task, question), position, moves)
            for question, answer in posed
        ]

    def items_with_seeds(self, position: int, cell: Cell) -> Iterator[tuple[Item, list[int]]]:
        """A row's questions in one cell, under every seed. Seeds that change nothing share an item."""
        seeds = list(self.options.all_seeds)
        for group in [[seed] for seed in seeds] if self.seeded(cell) else [seeds]:
            yield from ((item, group) for item in self.items(position, cell.task, cell.shots, group[0]))

    def following(
        self, item: Item, move: Answer | None, reply: str, thought: str = "", asked: Sequence[Message] = ()
    ) -> Item:
        """The turn that follows a move. It was read from the reply to `asked`, or to the item's messages."""
        (turn,) = self.items(item.position, item.task.name, 0, item.seed, (*item.moves, move))
        return replace(turn, earlier=(*(asked or self.messages(item)), said(reply, thought)))

    def _find_support(self, task: Task) -> Support:
        positions = self._coverage(self.pairs.positions("support"), [task])[task.name].positions
        return Support(self.pairs, task.name, positions, balanced=self.options.selection == "balanced")

    def _demonstrations(self, item: Item) -> Iterator[Item]:
        """One question of each support row. Balanced ones are Yes and No equally often, where they can be."""
        if not item.demonstrations:
            return
        rng = stream("demonstrated questions", item.question.key)
        count, first = len(item.demonstrations), int(rng.random() * 2)
        wanted = sorted(
            (("yes", "no")[(first + turn) % 2] for turn in range(count)), key=lambda _: rng.random()
        )
        for position, answer in zip(item.demonstrations, wanted, strict=True):
            choices = self._shown(position, item.task.name, 0, item.seed)
            if self.options.selection == "balanced":
                choices = [choice for choice in choices if choice.answer == answer] or choices
            yield choices[int(rng.random() * len(choices))]

    def _turn(self, item: Item, *, first: bool, query: bool) -> str:
        intro, body, direct, reason, _ = item.wording
        ending = reason if query and self.options.cot else direct
        return f"{intro if first else ''}\n\n{body}\n{ending}".strip()

    def messages(self, item: Item, reasoning: str | None = None, thought: str = "") -> tuple[Message, ...]:
        """The conversation. With chain of thought it asks for reasoning or, given that, for the answer."""
        messages = list(item.earlier)
        for shown in (*self._demonstrations(item), item):
            text = self._turn(shown, first=not messages, query=shown is item)
            messages.append(Message("user", with_pictures(text, shown.question)))
            if shown is not item:
                messages.append(Message("assistant", (self.write(shown, shown.answer),)))
        if reasoning is not None:
            # Servers refuse an empty turn.
            messages.append(Message("assistant", (reasoning.strip() or "...",), thought))
            messages.append(Message("user", with_pictures(item.wording.conclude, item.question)))
        return tuple(messages)

    def write(self, item: Item, answer: Answer | None) -> str:
        """The reply that gives this answer, in the form that the prompt asks for."""
        return item.question.kind.reply(answer, structured=self.options.scoring == "structured")

    def possible_replies(self, item: Item) -> dict[str, Answer]:
        """Every well-formed reply, with the answer that it gives."""
        kind = item.question.kind
        if not (answers := kind.listed()):
            raise InputError(
                f"A {item.task.name} question of {self.pairs.path} has {kind.count() or 'countless'} "
                f'possible answers, and `scoring="likelihood"` ranks at most {MOST_ANSWERS}. Use '
                '`scoring="structured"` for it.'
            )
        return {kind.write(answer): answer for answer in answers}

    def request(
        self, item: Item, reasoning: str | None = None, thought: str = "", *, own_draw: bool = False
    ) -> Request:
        """What the model is sent. `own_draw` seeds it even at temperature 0, for a server that samples."""
        options, messages = self.options, self.messages(item, reasoning, thought)
        reasons = options.cot and reasoning is None
        if options.scoring == "likelihood" and not reasons:
            return Request(messages, options=tuple(self.possible_replies(item)))
        temperature, seed = options.temperature_for(item.task), None
        if temperature != 0 or own_draw:
            # Each question has its own seed: under one, rows with the same text would share a sample.
            seed = int(stream("decoding", item.question.key, item.question.subject).random() * 2**31)
        decoding = Decoding(options.max_tokens, temperature, seed)
        structured = options.scoring == "structured" and not reasons
        return Request(messages, decoding, schema=item.question.kind.schema() if structured else None)

    def record(self, item: Item) -> Record:
        """The item's line of records.jsonl, still without a reply."""
        question = item.question
        cell = Cell(self.facts.fingerprint, item.task.name, self.options.protocol, len(item.demonstrations))
        record = scorable_record(cell, question, item.answer, item.pair, self.facts, item.seed)
        record.update(item.of_row)
        text = self._turn(item, first=not item.moves, query=True)
        record["prompt"] = without_pictures(text, question)
        if question.pictures:
            placed = {name: question.pictures.get(name) for name in placed_pictures(text)}
            record["pictures"] = {
                n: x.source if isinstance(x, StackedPicture) else "" for n, x in placed.items()
            }
        return record


def said(reply: str, thought: str) -> Message:
    """The model's own turn, as it is sent back. Servers refuse an empty one."""
    marked, text = split_thought(reply)
    return Message("assistant", (text or "...",), thought or marked)


def supported_tasks(options: PromptOptions, supported: Sequence[str] | None, data: object) -> dict[str, Task]:
    """The tasks to ask about `data`, by name. Its scene supports some of the built-in ones, or all."""
    tasks = {task.name: task for task in options.asked}
    refused = [name for name in tasks if name in BUILT_IN and supported is not None and name not in supported]
    if refused and (options.tasks is not None or len(refused) == len(tasks)):
        raise InputError(
            f"The scene of {data} does not support {' or '.join(refused)}. "
            f"Choose `tasks` among: {', '.join(supported or ())}."
        )
    return {name: task for name, task in tasks.items() if name not in refused}
