"""What the run.json of a CF run or a calibration holds."""

from typing import Any, Literal

from pydantic import BaseModel, model_validator

from ...core.options import fields_of
from ..runs.folder import RunFormat
from .options import PromptOptions

Role = Literal["judge", "rewriter", "generator"]


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """dolab 0.1 counted the token limit as part of the judge."""
    if isinstance(judge := stored.get("judge"), dict):
        judge.pop("max_tokens", None)
    return stored


CF_RUN = RunFormat("dolab-cf-run", 1, _migrated)
CALIBRATION = RunFormat("dolab-cf-calibration", 1, _migrated)


class Identity(BaseModel, extra="allow"):
    """A model's name, and whatever else its back end says decides its answers."""

    model: str


class GeneratorNotes(BaseModel, extra="allow"):
    unmatched: list[str] = []
    """The files in a folder of images that match no prompt."""


class CFConfig(BaseModel):
    """It also keeps what back ends learned while answering, as `judge_notes` and `rewriter_notes`."""

    prompts: PromptOptions
    """Its options are at the top level of run.json."""
    suite: str
    """The suite's fingerprint."""
    suite_file: str
    suite_source: str
    suite_version: int | None = None
    unjudgeable: list[str] = []
    """The groups and diagnostic prompts that were chosen, and lack a prompt or its questions."""
    generator: Identity
    generator_notes: GeneratorNotes = GeneratorNotes()
    generator_price: tuple[float, float] | None = None
    name: str | None = None
    rewriter: Identity | None = None
    rewriter_price: tuple[float, float] | None = None
    judge: Identity | None = None
    judge_name: str | None = None
    price: tuple[float, float] | None = None
    max_tokens: int | None = None
    authorship: str
    versions: dict[str, str]

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"prompts": {key: stored[key] for key in fields_of(PromptOptions) if key in stored}}

    @property
    def generator_label(self) -> str:
        """The `name` that the run was given, or else its generator, with its rewriter if it has one."""
        rewritten = f" after {self.rewriter.model}" if self.rewriter else ""
        return self.name or self.generator.model + rewritten

    @property
    def judge_label(self) -> str | None:
        """None if the run has no judge yet."""
        return (self.judge_name or self.judge.model) if self.judge else None

    @property
    def suite_label(self) -> str:
        """The suite's source, with its version if it has one, as in "starter v2"."""
        return f"{self.suite_source} v{self.suite_version}" if self.suite_version else self.suite_source

    def price_of(self, role: Role) -> tuple[float, float] | None:
        """The rewriter's price is the judge's unless it has its own."""
        rewriter = self.rewriter_price or self.price
        return {"judge": self.price, "rewriter": rewriter, "generator": self.generator_price}[role]
