"""A loaded transformers model and its processor, and prompts in its own chat template."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
import transformers

from ....core.errors import CheckFailed, InputError
from ...parsing.thoughts import THOUGHT_MARKERS
from ..messages import LONG_REPLY, Message, Picture, Request, as_chat
from .chat import Chat, loading
from .grammar import grammar_tokenizer
from .resolution import Resolution
from .sampling import own_sampling
from .source import Source

_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


class Checkpoint:
    def __init__(self, chat: Chat, *, device: str, dtype: str, tiling: bool) -> None:
        self.name, self.processor, self._chat = chat.source.name, chat.processor, chat
        self.model = _load(chat.source, device, dtype)
        if device.startswith("cpu"):
            use_onednn(self.model)
        self.tokenizer = self.processor.tokenizer
        self.resolution = Resolution(chat, tiling)
        own = self.model.generation_config
        stops = own.eos_token_id if isinstance(own.eos_token_id, list) else [own.eos_token_id]
        self.stop_tokens: list[int] = sorted({*stops, self.tokenizer.eos_token_id} - {None})
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self._own_sampling = own_sampling(own)
        # Each request chooses its own tokens, so `generate` must apply no penalty or cut-off.
        tokens = {name: getattr(own, name) for name in _TOKEN_SETTINGS}
        tokens |= {"eos_token_id": self.stop_tokens, "pad_token_id": self.tokenizer.pad_token_id}
        self.model.generation_config = transformers.GenerationConfig(**tokens)
        text = self.model.config.get_text_config()
        self.context: int = getattr(text, "max_position_embeddings", None) or LONG_REPLY
        added = self.tokenizer.added_tokens_decoder.values()
        controls = {token.content for token in added if token.special}
        controls.add(getattr(self.processor, "image_token", ""))
        self._controls = re.compile("|".join(re.escape(c) for c in controls if c and len(c) > 1) or "(?!)")
        markers = [marker for pair in THOUGHT_MARKERS for marker in pair]
        self._hidden_tokens = {
            number
            for number, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and not any(token.content in marker for marker in markers)
        }

    @cached_property
    def grammar_tokenizer(self) -> Any:
        outputs = self.model.get_output_embeddings().weight.shape[0]
        return grammar_tokenizer(self.tokenizer, max(outputs, len(self.tokenizer)))

    def sampling_for(self, request: Request) -> dict[str, float]:
        temperature = request.decoding.temperature
        return self._own_sampling if temperature is None else {"temperature": temperature}

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of generated tokens, without special tokens other than those that mark a thought."""
        return str(self.tokenizer.decode([token for token in tokens if token not in self._hidden_tokens]))

    def text(self, request: Request) -> str:
        """The prompt, with one placeholder for each picture."""
        return str(self._chat.render(self._as_chat(request, lambda _: None), _begun(request)))

    def inputs(self, requests: Sequence[Request]) -> Any:
        """The tensors of a batch whose pictures need one size, on the model's device."""
        chats, first = [self._as_chat(request, Picture.pil) for request in requests], requests[0]
        inputs = self._chat.tensors(chats, _begun(first), self.resolution.settings(first.least_size))
        return inputs.to(self.model.device, dtype=self.model.dtype)

    def _as_chat(self, request: Request, image: Callable[[Picture], Any]) -> list[dict[str, Any]]:
        """The messages, with a space put into any text that spells a control token such as <image>."""

        def inert(part: str | Picture) -> str | Picture:
            if isinstance(part, Picture):
                return part
            return self._controls.sub(lambda match: f"{match[0][0]} {match[0][1:]}", part)

        messages = map(_numbered, request.messages) if self._chat.moves_pictures else request.messages
        chat = as_chat((replace(each, parts=tuple(map(inert, each.parts))) for each in messages), image)
        for turn, message in zip(chat, request.messages, strict=True):
            if message.reasoning:
                turn["reasoning_content"] = inert(message.reasoning)
        return chat


def _numbered(message: Message) -> Message:
    """The message with its pictures first, and a number in the text where each of them stood."""
    pictures = [part for part in message.parts if isinstance(part, Picture)]
    if list(message.parts[: len(pictures)]) == pictures:
        return message
    numbers = itertools.count(1)
    pieces = (part if isinstance(part, str) else f"[picture {next(numbers)} above]" for part in message.parts)
    return replace(message, parts=(*pictures, "\n".join(pieces)))


def _begun(request: Request) -> bool:
    """Whether the reply is already begun, and is to be continued."""
    return request.messages[-1].role == "assistant"


def _load(source: Source, device: str, dtype: str) -> Any:
    name = source.name
    with loading(source) as settings:
        try:
            model, report = transformers.AutoModelForImageTextToText.from_pretrained(
                source.location, dtype=dtype, device_map=device, output_loading_info=True, **settings
            )
        except torch.OutOfMemoryError as error:
            raise CheckFailed(
                f"{name} does not fit on {device}. Try `dtype=bfloat16`, or more GPUs."
            ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{name} lacks {len(missing)} of its weights, such as {missing[0]}, which would be left random. "
            "Save or download it again."
        )
    return model.eval()


def use_onednn(model: torch.nn.Module) -> None:
    """Run the model's float32 linear layers through oneDNN, where this build of torch can.

    Torch sends them to MKL, which leaves much of an AMD processor unused. Results differ only by rounding.
    """
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    try:
        # The operator belongs to torch's compiler, and is not promised to stay.
        _linear(torch.ones(2, 2), None, torch.ones(1, 2))
    except (AttributeError, RuntimeError):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            vars(layer)["forward"] = partial(_linear, layer.weight, layer.bias)


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, given: torch.Tensor) -> torch.Tensor:
    if given.ndim < 2 or not given.numel():
        return torch.nn.functional.linear(given, weight, bias)
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(given, weight, bias, "none", [], "")
    return result
