"""The shared path: a batch's common prefix is read once, and each picture is encoded once.

What follows the prefix is `packed` into one sequence where the model allows it, and is else `forked`.
"""

from collections.abc import Iterator, Sequence

import torch
import transformers
from transformers.cache_utils import DummyLayer, DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer

from .checkpoint import Checkpoint
from .forked import Forked
from .jobs import Job
from .packed import Packed
from .prompts import CannotShare, Prompts, common_length

# The tests hold each of these architectures to its own `generate`.
_QWEN = ("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe")
_CAUSAL = ("idefics3", "internvl", "llava", "smolvlm", *_QWEN)
ARCHITECTURES = (*_CAUSAL, "gemma3", "gemma4", "gemma4_unified")  # in Gemma, a picture's tokens see ahead


class SharedPath:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.model.config
        text = config.get_text_config()
        if config.model_type not in ARCHITECTURES:
            raise CannotShare(f"{config.model_type} is not among the architectures known to allow it")
        empty = transformers.DynamicCache(config=config)
        layers = set(map(type, empty.layers)) - {
            DummyLayer
        }  # which stands for a layer that borrows another's
        if not layers <= {DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer}:
            raise CannotShare("it has layers whose cache is not known to allow it")
        if (getattr(text, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
            raise CannotShare("its position encoding changes with the prompt's length")
        takes_mask = text._attn_implementation in ("sdpa", "eager")
        packs = takes_mask and config.model_type in _CAUSAL and layers == {DynamicLayer}
        self._prompts = Prompts(checkpoint)
        self._reader = Packed(self._prompts, empty) if packs else Forked(self._prompts, empty)

    @torch.inference_mode()
    def run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield each job as it finishes."""
        prompts = [self._prompts.encode(job.request) for job in jobs]
        for job, prompt in zip(jobs, prompts, strict=True):
            job.admit([token.id for token in prompt])
        # Each request keeps at least its last token, which gives its first logits.
        shared = min(common_length(prompts[0], prompt[:-1]) for prompt in prompts)
        yield from (jobs[number] for number in self._reader.run(jobs, prompts, shared))
