"""The options that every kind of run shares."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Ge

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Count, Option, Options, beside
from ..backends.options import ModelOptions

Progress = Callable[..., None]
"""Called with the steps done and their total, and with a `status` if it has that parameter."""
Price = str | Sequence[float]
"""Of a million input tokens and a million output tokens: (2.5, 10) or "2.5,10"."""

NO_PRICE = "`budget` needs the price of the model's tokens. Add `price`, such as 2.5,10."
_PATH_IN_REFERENCE = re.compile(r"(python:|folder:|hf:|diffusers:|baseline:probe:)?(.+?)(?:(?<=\.py)(:\w+))?")


def reference_beside(reference: str, folder: Path) -> str:
    """The `rebase` of a scene, task, model or generator, in which a path may take the place of a name."""
    if not (match := _PATH_IN_REFERENCE.fullmatch(reference.strip())):
        raise InputError(f"{reference!r} must be one line of text.")
    kind, name, member = match.groups("")
    path = beside(name, folder)
    is_path = Path(path).is_dir() if kind in ("hf:", "diffusers:") else kind or name.lower().endswith(".py")
    return kind + (path if is_path else name) + member


def checked_name(argument: str, name: str | None) -> str | None:
    if name is not None and not (name.strip() and name.isprintable()):
        raise InputError(f"`{argument}` must be one line of text, not {name!r}.")
    return name and name.strip()


def checked_price(argument: str, price: Price | None) -> tuple[float, float] | None:
    if price is None:
        return None
    try:
        given, taken = map(float, price.split(",") if isinstance(price, str) else price)
    except (TypeError, ValueError):
        given = taken = math.nan
    if not (0 <= given < math.inf and 0 <= taken < math.inf):
        raise InputError(
            f"`{argument}` must be two numbers, per million input and output tokens, as in 2.5,10. "
            f"It was {price!r}."
        )
    return given, taken


@dataclass(frozen=True, kw_only=True)
class ModelAccess(Options):
    """How a model is named, priced and reached."""

    name: Annotated[
        str | None,
        Option("The model's label in results, or a human rater's name.", decides=False, metavar="LABEL"),
    ] = None
    price: Annotated[
        "Price | None",
        Option("The price of a million input and output tokens, as 2.5,10.", decides=False, metavar="IN,OUT"),
    ] = None
    options: Annotated[ModelOptions | None, Option("How the model is reached or run.", stored=False)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "name", checked_name("name", self.name))
        object.__setattr__(self, "price", self.prices)

    @property
    def prices(self) -> tuple[float, float] | None:
        return checked_price("price", self.price)


@dataclass(frozen=True, kw_only=True)
class ModelSettings(ModelAccess):
    """Likewise for a model that writes."""

    max_tokens: Annotated[
        Count | None,
        Option("The longest reply. By default there is no limit. It may be raised later.", stored=False),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Spending(Options):
    """What a command may pay for."""

    budget: Annotated[
        Annotated[float, Ge(0)] | None,
        Option(
            "Stop once the tokens have cost this much. A higher one goes on.", decides=False, metavar="AMOUNT"
        ),
    ] = None
    cache: Annotated[bool, Option("Use the reply cache.", decides=False)] = True


@dataclass(frozen=True)
class Destination(Options):
    """What a Python call adds to the options of a run."""

    out: Annotated[StrPath, Option("The run's folder.", decides=False)]
    _: KW_ONLY
    progress: Annotated[
        "Progress | None",
        Option("Called with the steps done and their total, and any `status` parameter.", decides=False),
    ] = None
