"""Structural causal models: variables, mechanisms, noise, interventions and counterfactuals."""

from ..core.errors import CheckFailed, DolabError, InputError
from .inference import probability
from .model import SCM, Sample
from .noise import Choice, Distribution, Normal, Spans, Uniform, stream
from .variable import Variable, VariableSpec

__all__ = [
    "SCM",
    "CheckFailed",
    "Choice",
    "Distribution",
    "DolabError",
    "InputError",
    "Normal",
    "Sample",
    "Spans",
    "Uniform",
    "Variable",
    "VariableSpec",
    "probability",
    "stream",
]
