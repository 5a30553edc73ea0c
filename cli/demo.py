"""`dolab demo`: a first run, on one screen."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import CheckFailed
from ..evaluators.runs.formatting import PERCENT
from .output import print_table, progress_bar, say, warn

if TYPE_CHECKING:
    from ..evaluators.runs.results import Result

Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where everything goes.")]
Model = Annotated[str, typer.Option("--model", metavar="MODEL", help="Who answers. [default: SmolVLM-256M]")]
Limit = Annotated[int, typer.Option(metavar="N", help="Questions for it about each scene.")]
_BASELINES = {"chance": "guessing", "blind": "a learner that sees no picture"}


def register(app: typer.Typer) -> None:
    app.command("demo")(demo_command)


def demo_command(out: Out = Path("demo"), model: Model = "", limit: Limit = 8) -> None:
    """Score a small real model on counterfactuals, find its causal horizon, and write a report."""
    from ..evaluators.checks.demo import MODEL, demo

    done = demo(out, model=model or MODEL, limit=limit, progress_for=progress_bar)
    _print_counterfactuals(done.counterfactuals.results()[0])
    horizons = [run.results()[0] for run in done.horizons]
    title = "\nOn mirrors, as text: through how many causal steps can it follow a beam of light?"
    print_table(
        ("answered by", "questions", "horizon"), [(x.model, x.n, x.in_words) for x in horizons], title
    )
    say("At its horizon a model is right half the time. slip:P loses the beam with chance P at each step.")
    warn([*done.counterfactuals.scores.warnings, *horizons[0].notes], as_json=False)
    say(f"\nBrackets hold 95% intervals. See the pictures in {done.sheet}, and replies in {done.report}.")
    say("\nNext, try your own model, as hf:ID, or as openai:NAME with --base-url URL:")
    data = shlex.quote(str(done.data))
    say(f"  dolab eval {data} --task counterfactual --protocol strict --model MODEL -o runs/eval")
    say("  dolab horizon mirrors --model MODEL -o runs/horizon")
    if done.problem:
        raise CheckFailed(done.problem)


def _print_counterfactuals(result: "Result") -> None:
    score, baselines = result.scores["exact"], {x: result.baselines[x]["exact"] for x in _BASELINES}
    rows = [(result.model, result.n, ", ".join([PERCENT.estimate(score), *result.remarks]))]
    rows += [(_BASELINES[name], result.n, PERCENT.estimate(each)) for name, each in baselines.items()]
    title = "\nOn pendulum, by picture: had one thing been moved, what would everything else be?"
    print_table(("answered by", "questions", "wholly right, %"), rows, title)
    is_ahead = score["ci"] and baselines["blind"]["ci"] and score["ci"][0] > baselines["blind"]["ci"][1]
    verdict = "This one is" if is_ahead else "This one is not"
    say(f"Only a score clearly above the learner's shows that a model uses the picture. {verdict}.")
