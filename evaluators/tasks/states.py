"""What a row's pictures show, as text. It is made from the file alone, and names no hidden variable."""

from ...datasets.store.pairs import Evidence, Pair, View
from ...scm import VariableSpec


def state_text(pair: Pair, view: View) -> str:
    """One side of a pair: the scene's own text if the file has one, and else a line for each variable."""
    if view.text:
        return view.text
    lines = [_line(each, view.labels[each.name], view.values[each.name]) for each in pair.variables]
    lines += [f"{each.name}: {each.amount(view.values[each.name])}" for each in pair.unlabelled]
    lines += [f"{each.phrase}: {each.label}" for each in view.inputs.values()]
    return "\n".join(lines)


def evidence_text(pair: Pair, trial: Evidence) -> str:
    """One picture of an episode's evidence. The file holds its labels, and its caption says what is tried."""
    return "\n".join(f"{each.name}: {trial.labels[each.name]}" for each in pair.variables)


def _line(variable: VariableSpec, label: str, value: float) -> str:
    shown = f"{variable.amount(value)} ({label})" if variable.unit else label
    return f"{variable.name}: {shown}"
