"""How a model is reached or run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

from ...core.options import Count, Option, Options


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """How a model is reached or run. Each back end reads its own, and puts some into its identity.

    Raises:
        InputError: A value has the wrong type or is out of range.
    """

    base_url: Annotated[
        str | None,
        Option("openai: The server, such as http://localhost:8000/v1.", metavar="URL", secret=True),
    ] = field(default=None, repr=False)
    key_variable: Annotated[
        str | None,
        Option("openai: The environment variable with the server's key.", decides=False, metavar="NAME"),
    ] = None
    concurrency: Annotated[Count, Le(1024), Option("openai: The most requests in flight.", decides=False)] = 8
    timeout: Annotated[
        Annotated[float, Gt(0), Le(1_000_000)] | None,
        Option("openai: Seconds for a whole reply. By default, as long as it is arriving.", decides=False),
    ] = None
    retries: Annotated[
        int, Ge(0), Le(100), Option("openai: Further tries after a temporary error.", decides=False)
    ] = 6
    extra_body: Annotated[
        Mapping[str, Any] | None,
        Option('openai: Fields for every request, such as {"reasoning_effort": "low"}.', metavar="JSON"),
    ] = None
    template_args: Annotated[
        Mapping[str, Any] | None,
        Option(
            'hf:, openai: Variables for the chat template, such as {"enable_thinking": false}.',
            metavar="JSON",
        ),
    ] = None
    device: Annotated[str, Option("hf: auto, cpu, cuda, cuda:1, mps, ...", decides=False)] = "auto"
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        Option("hf: auto is float32 on a CPU, and the checkpoint's own type elsewhere."),
    ] = "auto"
    revision: Annotated[
        str | None,
        Option(
            "A label for the weights, under which replies are cached. hf: A branch, tag or commit.",
            metavar="LABEL",
        ),
    ] = None
    batch_size: Annotated[
        Count, Le(1024), Option("hf: The most requests decoded together.", decides=False)
    ] = 12
    tiling: Annotated[
        bool, Option("hf: Cut every picture into tiles, not only those that need it (slow).")
    ] = False
