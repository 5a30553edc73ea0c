"""Reading a model's answer from a few strict forms. What cannot be read is None, never a guess."""

from .answers import confusions, parse_choice, parse_labels, parse_target, parse_yes_no
from .forms import marked_answer
from .thoughts import open_thought, split_thought, strip_reasoning
from .vocabulary import Vocabulary

PARSER_VERSION = 4
"""Raised whenever some reply is read differently. A run that records no version was read by version 1."""

__all__ = [
    "PARSER_VERSION",
    "Vocabulary",
    "confusions",
    "marked_answer",
    "open_thought",
    "parse_choice",
    "parse_labels",
    "parse_target",
    "parse_yes_no",
    "split_thought",
    "strip_reasoning",
]
