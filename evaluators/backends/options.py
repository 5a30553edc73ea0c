"""How a model is reached or run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from ...core.errors import InputError, unknown

DTYPES = ("auto", "float32", "bfloat16", "float16")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How a model is reached or run. Each back end reads its own and ignores the rest.

    Raises:
        InputError: A value has the wrong type or is out of range.
    """

    base_url: str | None = field(default=None, repr=False)
    """`openai:` The server, such as http://localhost:8000/v1. It may hold a key, so repr omits it."""
    key_variable: str | None = None
    """`openai:` The environment variable with the server's key. OpenAI's is found without it."""
    concurrency: int = field(default=8, metadata={"ge": 1, "le": 1024})
    """`openai:` The most requests in flight."""
    timeout: float | None = field(default=None, metadata={"gt": 0, "le": 1_000_000})
    """`openai:` Seconds within which a whole reply must arrive. None waits for as long as it is arriving."""
    retries: int = field(default=6, metadata={"ge": 0, "le": 100})
    """`openai:` How often a request is sent again after a temporary error."""
    extra_body: Mapping[str, Any] | None = None
    """`openai:` Fields added to every request, such as {"reasoning_effort": "low"}."""
    template_args: Mapping[str, Any] | None = None
    """`hf:` and `openai:` Variables for the model's chat template, such as {"enable_thinking": False}."""
    device: str = "auto"
    """`hf:` A torch device, or "auto" for the GPUs if there are any."""
    dtype: str = "auto"
    """`hf:` "auto" is float32 on a CPU and the checkpoint's own type elsewhere."""
    revision: str | None = None
    """A label for the weights, under which replies are cached. For `hf:`, a branch, tag or commit."""
    batch_size: int = field(default=12, metadata={"ge": 1, "le": 1024})
    """`hf:` The most requests decoded together."""
    tiling: bool = False
    """`hf:` Cut every picture into tiles, and not only one that would otherwise be too small to read."""

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) != option.default:
                object.__setattr__(self, option.name, _validated(option, value))
        if self.dtype not in DTYPES:
            raise unknown("dtype", self.dtype, DTYPES)


def _validated(option: Any, value: Any) -> Any:
    # Imported here, so that the command line starts without it.
    from pydantic import Field, TypeAdapter, ValidationError

    try:
        return TypeAdapter(Annotated[option.type, Field(**option.metadata)]).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Input ").replace("valid dictionary", "JSON object")
        given = f", not {value!r}" if option.repr else ""
        raise InputError(f"`{option.name}` {problem}{given}.") from None
