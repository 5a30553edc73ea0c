"""A model's processor and chat template, which load without its weights."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jinja2
import transformers

from ....core.errors import DolabError, InputError, first_line
from .source import Source, cannot_fetch


class Chat:
    def __init__(self, source: Source, template_args: Mapping[str, Any]) -> None:
        self.source, self._template_args = source, template_args
        with loading(source) as settings:
            config = transformers.AutoConfig.from_pretrained(source.location, **settings)
            if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
                raise ValueError(f"{config.model_type} is not an image-text-to-text architecture")
            self.processor = transformers.AutoProcessor.from_pretrained(source.location, **settings)
            if not hasattr(self.processor, "image_processor") or not self.processor.chat_template:
                raise ValueError("it has no processor with a chat template, as instruction-tuned models do")
        for name in template_args:
            if not re.search(rf"\b{re.escape(name)}\b", str(self.processor.chat_template)):
                raise InputError(
                    f"The chat template of {source.name} has no variable {name!r}. Change `template_args`."
                )
        text, image = {"type": "text", "text": "Before:"}, {"type": "image"}
        one, other = (
            self.render([{"role": "user", "content": content}], begun=False)
            for content in ([text, image], [image, text])
        )
        self.moves_pictures = bool(one == other)
        """Whether it writes a message's pictures before all of its text, as LLaVA's templates do."""

    def tensors(self, chats: Any, begun: bool, image_settings: Mapping[str, Any]) -> Any:
        """The processor's own tensors for a batch, padded on the left."""
        self.processor.tokenizer.padding_side = "left"
        settings = {"padding": True, "padding_side": "left", **image_settings}
        return self.render(
            chats, begun, tokenize=True, return_dict=True, return_tensors="pt", processor_kwargs=settings
        )

    def render(self, chat: Any, begun: bool, **settings: Any) -> Any:
        """Apply the chat template. If the reply is `begun`, the last message is left open."""
        try:
            return self.processor.apply_chat_template(
                chat,
                add_generation_prompt=not begun,
                continue_final_message=begun,
                **self._template_args,
                **settings,
            )
        except jinja2.TemplateError as error:
            raise InputError(
                f"The chat template of {self.source.name} refuses our prompt: {error}"
            ) from error


@contextmanager
def loading(source: Source) -> Iterator[dict[str, Any]]:
    """Yield the keywords for `from_pretrained`, and turn its errors into one message."""
    name = source.name
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield {"trust_remote_code": False, **source.pin}
    except DolabError:
        raise
    except Exception as error:  # transformers raises many types, and its file readers their own
        if "torchvision" in str(error).lower():
            raise InputError(f"{name} needs torchvision. Install it with: pip install torchvision") from error
        if isinstance(error, OSError) and not source.local:
            raise cannot_fetch(name, error) from error
        raise InputError(
            f"Cannot load {name}: {first_line(error)} hf: runs the image-text-to-text models of "
            f"transformers {transformers.__version__}; wrap any other as python:FILE.py:OBJECT."
        ) from error
