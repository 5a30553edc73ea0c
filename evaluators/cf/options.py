"""The options of a CF run and of a calibration."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Literal

from annotated_types import Interval

from ...core.files import StrPath
from ...core.options import Count, Option, Options
from ..backends.generators.options import MAX_SAMPLES, ImageOptions
from ..backends.options import ModelOptions
from ..runs.options import ModelSettings, Price, Spending, checked_name, checked_price

_JUDGES = "hf:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, baseline:NAME or human"
_GENERATORS = (
    "diffusers:ID_OR_FOLDER, openai:NAME, folder:DIR, python:FILE.py:OBJECT or baseline:reference|prior"
)
# The generator and the rewriter are reached as the judge is, but for these.
_Reached = Annotated[ModelOptions | None, Option("How it is reached or run.", stored=False, flag=None)]
_Server = Annotated[
    str | None, Option("Its server, if not the judge's.", stored=False, metavar="URL", secret=True)
]
_Key = Annotated[str | None, Option("The variable with its key.", decides=False, metavar="NAME", secret=True)]
_Revision = Annotated[str | None, Option("The revision of its weights.", stored=False, metavar="LABEL")]


@dataclass(frozen=True, kw_only=True)
class GroupLimit(Options):
    limit: Annotated[Count | None, Option("Use only N groups, spread over the disciplines.", metavar="N")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class PromptOptions(Spending, GroupLimit):
    """Which images a run asks for."""

    diagnostics: Annotated[bool, Option("Also run the suite's three diagnostics.")] = False
    samples: Annotated[
        Annotated[int, Interval(ge=1, le=MAX_SAMPLES)] | None,
        Option("Images for each prompt, up to 1,000. By default 1, or all that a folder has.", metavar="K"),
    ] = None
    seed: Annotated[int, Option("Each image's own seed is derived from this.")] = 0


@dataclass(frozen=True)
class JudgeOptions(ModelSettings, Spending, GroupLimit):
    """What a run and a calibration share. `price` and `options` are the judge's."""

    suite: Annotated[StrPath, Option("A suite from `dolab cf build`.", stored=False, flag="SUITE.h5")]
    _: KW_ONLY
    scoring: Annotated[
        Literal["generate", "likelihood"] | None,
        Option("How the judge scores. By default by likelihood, if it can.", stored=False),
    ] = None


@dataclass(frozen=True)
class CalibrationOptions(JudgeOptions):
    judge: Annotated["object", Option(f"The judge: {_JUDGES}.", stored=False, metavar="MODEL")]
    _: KW_ONLY
    near_misses: Annotated[
        bool, Option("Also show recompressed, resized and recoloured pictures, and changed causes.")
    ] = False


@dataclass(frozen=True)
class RunOptions(JudgeOptions, ImageOptions, PromptOptions):
    generator: Annotated["object", Option(f"What draws: {_GENERATORS}.", stored=False, metavar="GENERATOR")]
    judge: Annotated[
        "object",
        Option(f"The judge: {_JUDGES}. Without one, the run only generates.", stored=False, metavar="MODEL"),
    ] = None
    _: KW_ONLY
    name: Annotated[
        str | None,
        Option("The generator's label in results, or a human judge's name.", decides=False, metavar="LABEL"),
    ] = None
    judge_name: Annotated[str | None, Option("The judge's label.", decides=False, metavar="LABEL")] = None
    generator_options: _Reached = None
    generator_base_url: _Server = None
    generator_key_variable: _Key = None
    generator_revision: _Revision = None
    generator_price: Annotated[
        "Price | None", Option("The price of an openai: generator's tokens.", decides=False, metavar="IN,OUT")
    ] = None
    rewriter: Annotated[
        "object",
        Option(
            "A model that turns each prompt into a plain description to draw.", stored=False, metavar="MODEL"
        ),
    ] = None
    rewriter_options: _Reached = None
    rewriter_base_url: _Server = None
    rewriter_key_variable: _Key = None
    rewriter_revision: _Revision = None
    rewriter_price: Annotated[
        "Price | None", Option("The rewriter's price, if not the judge's.", decides=False, metavar="IN,OUT")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        name, judge_name = self.name, checked_name("judge_name", self.judge_name)
        if self.judge == "human" and judge_name is None:
            name, judge_name = None, name
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "judge_name", judge_name)
        for role in ("generator", "rewriter"):
            object.__setattr__(self, f"{role}_price", self.price_of(role))

    def price_of(self, role: str) -> tuple[float, float] | None:
        return checked_price(f"{role}_price", vars(self)[f"{role}_price"])

    def options_of(self, role: Literal["generator", "rewriter"]) -> ModelOptions:
        """How that model is reached. A key goes only to the server that it was given for."""
        given = vars(self)
        usual = given[f"{role}_options"] or replace(self.options or ModelOptions(), revision=None)
        url, key, revision = (given[f"{role}_{name}"] for name in ("base_url", "key_variable", "revision"))
        if url not in (None, usual.base_url):
            usual = replace(usual, base_url=url, key_variable=None)
        return replace(usual, key_variable=key or usual.key_variable, revision=revision or usual.revision)
