"""The experiment task as a Gymnasium environment. Importing this registers `dolab/Experiment-v0`."""

import json
import string
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory

from ..core.errors import InputError
from ..core.files import StrPath
from ..datasets.store.pairs import open_pairs
from .backends.messages import Picture
from .tasks.experiments.task import task
from .vlm.checks import checked_questions
from .vlm.options import QuestionOptions
from .vlm.questions import Item

LONGEST_TEXT = 20_000  # characters, in the spaces of prompts and replies

Observation = dict[str, Any]


class _Prompt(spaces.Text):
    """`AsyncVectorEnv` reads its shared memory once and expects a live view, which `Text` does not give."""


class _SharedPrompts(Sequence[str]):
    """That view. The copy that each step makes of it is a tuple of strings."""

    def __init__(self, space: _Prompt, memory: Any, n: int = 1) -> None:
        self._read, self._count = partial(read_from_shared_memory.dispatch(spaces.Text), space, memory, n), n

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __deepcopy__(self, memo: object) -> Any:
        return self._read()


read_from_shared_memory.register(_Prompt)(_SharedPrompts)


class ExperimentEnv(gymnasium.Env[Observation, str]):
    """A file's episodes, with the prompts, pictures, parser and scores of `evaluate`.

    An observation is one turn: its "prompt" and, unless the state is text, its "image". An action is the
    reply. The reward is 0 until the last turn, whose info holds all the `scores` and the right `answer`.

    Args:
        file: An episodes file.
        reward: The metric that is the reward: "whole_graph", "edge_f1" or "exact".
        split: The rows that are played: "query", or "support" for training.
        render_mode: Only None, since the picture is in the observation.
        **settings: As for `evaluate`: `trials`, `state`, `scoring`, `scene`, `limit` or `templates`.

    Raises:
        InputError: If an argument is bad, or the file has no episodes.
    """

    def __init__(
        self,
        file: StrPath,
        *,
        reward: str = "whole_graph",
        split: str = "query",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise InputError('Leave out `render_mode`. The picture is the observation\'s "image".')
        self._reward = task.metric(reward).name
        options = QuestionOptions(tasks=task, **settings)
        with checked_questions([open_pairs(file)], options, split) as (questions,):  # an open file stays open
            self._questions = questions
        self._item: Item | None = None
        pairs, framing = self._questions.pairs, self._questions.framing
        words = [
            pairs.words.to_json(),
            [(v.name, v.labels) for v in pairs.variables],
            self._questions.templates,
        ]
        letters = "".join(sorted({*string.printable, *json.dumps(words, ensure_ascii=False)}))
        self.action_space = spaces.Text(LONGEST_TEXT, min_length=0, charset=letters)
        parts: dict[str, Any] = {"prompt": _Prompt(LONGEST_TEXT, min_length=0, charset=letters)}
        if framing.images and framing.state == "image":
            parts["image"] = spaces.Box(0, 255, (pairs.size, pairs.size, 3), np.uint8)
        self.observation_space = spaces.Dict(parts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a random episode, or the one at `options["position"]` in the file."""
        super().reset(seed=seed)
        drawn = self.np_random.choice(self._questions.queries[task.name].positions)
        (self._item,) = self._questions.items(int((options or {}).get("position", drawn)), task.name)
        return self._observe(self._item), self._info(self._item)

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Reply to the turn. A move that is illegal or unreadable uses up a trial."""
        questions, item = self._questions, self._item
        if item is None:
            raise InputError("No episode is under way. Call reset() first.")
        record = questions.record(item) | {"reply": action, "status": "ok"}
        if item.question.is_move:
            move = item.question.kind.read(action, record, questions.facts)
            self._item = questions.following(item, move, action)
            return self._observe(self._item), 0.0, False, False, self._info(self._item)
        self._item, scores = None, task.read(record, questions.facts)["scores"]
        info = {"index": item.pair.index, "scores": scores, "answer": item.answer}
        return self._observe(item) | {"prompt": ""}, scores[self._reward], True, False, info

    def close(self) -> None:
        self._questions.pairs.close()

    def _observe(self, item: Item) -> Observation:
        prompt, shown = self._questions.record(item)["prompt"], item.question.before
        return {"prompt": prompt, **({"image": shown.read()} if isinstance(shown, Picture) else {})}

    def _info(self, item: Item) -> dict[str, Any]:
        return {"index": item.pair.index, "schema": item.question.kind.schema()}


gymnasium.register("dolab/Experiment-v0", f"{__name__}:{ExperimentEnv.__name__}")
