"""`diffusers:`: any pipeline of the diffusers library that draws from a prompt, or edits by one."""

import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any

from ....core.errors import CheckFailed, InputError, first_line, require
from ....core.user_code import describe_error
from ..hf.source import resolve
from ..options import ModelOptions
from ..torch_setup import load_torch, pick_device, release_memory
from .images import encode
from .options import ImageOptions
from .protocol import USUAL_SIZE, Drawn, Generator, ImageReply, ImageRequest

_ARGUMENTS = {"num_inference_steps": "steps", "guidance_scale": "guidance", "width": "size", "height": "size"}
"""A pipeline's parameters, with the options that set them."""
_TRUE_GUIDANCE = ', or guide it with `generator_args` {"true_cfg_scale": 4, "negative_prompt": " "}'


class DiffusersGenerator(Generator):
    def __init__(self, name: str, settings: ImageOptions, options: ModelOptions) -> None:
        torch = load_torch("t2i")
        require("diffusers", "t2i")
        self._source = resolve(name, options.revision, index="model_index.json")
        self._device = pick_device(options.device)
        self._dtype = options.dtype
        if self._dtype == "auto":
            # Pipelines record no type of their own, and float16 overflows in many of the newer ones.
            on_gpu = self._device.startswith("cuda")
            halves = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
            self._dtype = "bfloat16" if halves else "float32"
        values = (settings.steps, settings.guidance, *(settings.dimensions or (None, None)))
        given = {name: value for name, value in zip(_ARGUMENTS, values, strict=True) if value is not None}
        self._arguments = given | settings.arguments
        self._size = settings.dimensions
        self._pipeline: Any = None
        self._notes: dict[str, Any] = {}
        self._cuts: list[str] = []
        self._has_drawn = False

    def identity(self) -> dict[str, Any]:
        model = {"model": f"diffusers:{self._source.name}", "revision": self._source.revision}
        return model | {"dtype": self._dtype, "arguments": self._arguments}

    def notes(self) -> dict[str, Any]:
        return self._notes

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        for request in requests:
            if self._pipeline is None:
                self._load(edits=request.picture is not None)
            yield request, self._draw_one(request)

    def close(self) -> None:
        if self._pipeline is not None:
            self._pipeline = None
            release_memory()

    def _draw_one(self, request: ImageRequest) -> ImageReply:
        import torch

        self._cuts.clear()
        # Noise drawn on the CPU is the same whichever device denoises it.
        noise = torch.Generator("cpu").manual_seed(request.seed)
        picture = {"image": request.resized(self._size)} if request.picture else {}
        try:
            output = self._pipeline(prompt=request.prompt, generator=noise, **picture, **self._arguments)
            data = encode(output.images[0])
        except torch.OutOfMemoryError as error:
            raise CheckFailed(
                f"{self._source.name} ran out of memory on {self._device}. Finished images are kept. "
                "Free some memory, or start another run with a smaller `size` or `dtype`."
            ) from error
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and self._arguments and not self._has_drawn:
                raise InputError(
                    f"{self._source.name} refuses {self._arguments}: {first_line(error)} Change them."
                ) from error
            return ImageReply(status="failed", seed=request.seed, error=describe_error(error, None))
        self._has_drawn = True
        cut = max(self._cuts, key=len, default="")
        return ImageReply(data, seed=request.seed, cut=cut, shrunk=request.shrinks(self._size))

    def _load(self, *, edits: bool) -> None:
        import diffusers
        import torch

        source = self._source
        try:
            pipeline = diffusers.DiffusionPipeline.from_pretrained(
                source.location, dtype=getattr(torch, self._dtype), **source.pin
            ).to(self._device)
        except Exception as error:  # each component's loader has exceptions of its own
            raise InputError(
                f"{source.name} cannot be loaded: {first_line(error)} Check that it is a whole diffusers "
                "pipeline, or load it yourself in a python: generator."
            ) from error
        kind, parameters = type(pipeline).__name__, inspect.signature(pipeline.__call__).parameters
        if not {"prompt", "generator"} <= parameters.keys():
            raise InputError(
                f"{source.name} is a {kind}, which does not draw from a prompt. Give one that does."
            )
        if edits:
            if "image" not in parameters:
                raise InputError(f"{source.name} is a {kind}, which takes no picture. Give one that edits.")
            self._size = self._size or _trained_size(pipeline)
            # One that takes no size draws at that of its picture.
            unused = {"width", "height"} - parameters.keys()
            self._arguments = {name: x for name, x in self._arguments.items() if name not in unused}
        # Many pipelines take **kwargs and ignore them.
        for name in self._arguments.keys() - parameters.keys():
            raise InputError(
                f"{kind} takes no {name}. Remove it from `{_ARGUMENTS.get(name, 'generator_args')}`."
            )
        recorded = (*_ARGUMENTS, "true_cfg_scale", "max_sequence_length")
        defaults = {name: parameters[name].default for name in recorded if name in parameters}
        used = {name: value for name, value in defaults.items() if isinstance(value, int | float)}
        used |= self._arguments
        for name in _ignored_guidance(pipeline, used):
            if name in self._arguments:
                argument = _ARGUMENTS.get(name, "generator_args")
                remedy = _TRUE_GUIDANCE if "true_cfg_scale" in parameters else ""
                raise InputError(f"{source.name} would ignore {name} (`{argument}`). Omit it{remedy}.")
            del used[name]
        pipeline.set_progress_bar_config(disable=True)
        # Qwen-Image encodes up to 1,024 tokens after its instruction, and then keeps only the first of them.
        kept = getattr(pipeline, "prompt_template_encode_start_idx", math.inf) + used.get(
            "max_sequence_length", math.inf
        )
        for name, component in pipeline.components.items():
            if "tokenizer" in name and hasattr(component, "model_max_length"):
                _watch_for_cuts(component, kept, self._cuts.append)
        self._notes = {"pipeline": kind, "device": self._device, "arguments": used}
        self._pipeline = pipeline


def _trained_size(pipeline: Any) -> tuple[int, int]:
    """A UNet states it. FLUX Kontext and Qwen-Image-Edit have none, and scale pictures to the usual one."""
    if not hasattr(pipeline, "unet"):
        return USUAL_SIZE
    side = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    return side, side


def _ignored_guidance(pipeline: Any, arguments: dict[str, Any]) -> list[str]:
    """The arguments that ask for guidance which the pipeline will not apply. A scale up to 1 asks for none.

    Where a pipeline has `true_cfg_scale`, as FLUX.1 and Qwen-Image do, that scale works only together with a
    negative prompt, and `guidance_scale` only reaches a model that was trained to take it as an input.
    """
    scales = {name for name, value in arguments.items() if isinstance(value, int | float) and value > 1}
    ignored = []
    takes_scale = not (type(pipeline).__name__ == "Flux2KleinPipeline" and pipeline.config.is_distilled)
    if "true_cfg_scale" in arguments:
        takes_scale = pipeline.transformer.config.get("guidance_embeds", True)
        if ("true_cfg_scale" in scales) != ("negative_prompt" in arguments):
            ignored.append("true_cfg_scale" if "true_cfg_scale" in scales else "negative_prompt")
    if "guidance_scale" in scales and not takes_scale:
        ignored.append("guidance_scale")
    return ignored


def _watch_for_cuts(tokenizer: Any, kept: float, report: Callable[[str], None]) -> None:
    """Report the text that the tokenizer is told to drop, or that lies past the `kept` tokens.

    Each pipeline has its own limit, and some put an instruction before the prompt, so only the call
    that it really makes can say what is lost.
    """
    tokenize = type(tokenizer).__call__

    def watched(self: Any, text: Any = None, *others: Any, **options: Any) -> Any:
        if options.get("truncation"):
            room = int(min(kept, options.get("max_length") or self.model_max_length))
            room -= self.num_special_tokens_to_add() if options.get("add_special_tokens", True) else 0
            for part in [text] if isinstance(text, str) else text:
                tokens = tokenize(self, part, add_special_tokens=False, verbose=False)["input_ids"]
                if len(tokens) > room:
                    report(self.decode(tokens[room:]))
        return tokenize(self, text, *others, **options)

    tokenizer.__class__ = type(type(tokenizer).__name__, (type(tokenizer),), {"__call__": watched})
