"""The plain path, for every architecture: its own processor and `generate`, on a batch padded on the left."""

from collections.abc import Iterator, Sequence

import torch

from .checkpoint import Checkpoint
from .jobs import ROWS_AT_ONCE, Job, Row


class PlainPath:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    @torch.inference_mode()
    def run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield the jobs as their batches finish."""
        owned = [(job, row) for job in jobs for row in job.rows()]
        size = max(len(jobs), ROWS_AT_ONCE)
        for start in range(0, len(owned), size):
            self._generate(owned[start : start + size])
            unfinished = [job for job, _ in owned[start + size :]]
            yield from dict.fromkeys(job for job, _ in owned[start : start + size] if job not in unfinished)

    def _generate(self, owned: Sequence[tuple[Job, Row]]) -> None:
        inputs = self._checkpoint.inputs([job.request for job, _ in owned])
        for (job, _), tokens, mask in zip(owned, inputs["input_ids"], inputs["attention_mask"], strict=True):
            job.admit(tokens[mask.bool()].tolist())
        rows: list[Row | None] = [row for _, row in owned]
        unread: list[list[int]] = [[] for _ in owned]

        def steer(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Leave `generate` no choice but the token that each row chooses."""
            forced = torch.full_like(logits, -torch.inf)
            for number, row in enumerate(rows):
                if row and not unread[number]:
                    unread[number] = row(logits[number])
                if not unread[number]:
                    rows[number], unread[number] = None, self._checkpoint.stop_tokens[:1]
                forced[number, unread[number].pop(0)] = 0
            return forced

        self._checkpoint.model.generate(
            **inputs,
            max_new_tokens=max(job.steps for job, _ in owned),
            do_sample=False,
            logits_processor=[steer],
        )
