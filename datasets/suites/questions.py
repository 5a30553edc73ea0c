"""The standard questions, which are derived where a source gives only an assessment point."""

from dataclasses import replace

from .groups import ASSESSMENT_POINT, LOGIC_CONSISTENCY, VISUAL_INTEGRITY, WEIGHTS, JudgeQuestion


def rubric(full: str, half: str, none: str) -> str:
    return f"1: {full}\n0.5: {half}\n0: {none}"


PLAIN_RUBRIC = rubric("Yes, clearly.", "Only in part, or it is hard to tell.", "No, or it cannot be seen.")


def standard_question(dimension: str, text: str, scale: str) -> JudgeQuestion:
    return JudgeQuestion(dimension, text, scale, WEIGHTS[dimension])


INTEGRITY_QUESTION = standard_question(
    VISUAL_INTEGRITY,
    "Is the picture well made, with subjects that can be recognised? "
    "Judge the rendering, not whether what it shows could really happen.",
    rubric(
        "The subjects are clear and free of rendering faults.",
        "The subjects can be recognised, despite blur or small faults.",
        "The picture is blank, garbled or cannot be made out.",
    ),
)


def derive_questions(point: str) -> tuple[JudgeQuestion, ...]:
    """A question in each dimension. The wording is the same at every level, so it reveals none."""
    questions = (
        INTEGRITY_QUESTION,
        standard_question(
            ASSESSMENT_POINT,
            f'Does the picture show this? "{point}"',
            rubric(
                "All of it is plainly shown.",
                "Part of it is shown, or it is ambiguous.",
                "It is not shown, or something contrary is.",
            ),
        ),
        standard_question(
            LOGIC_CONSISTENCY,
            f'Take this as true of the pictured world: "{point}" Does the whole scene agree with it?',
            rubric(
                "The objects and their surroundings all agree with it.",
                "The main subject agrees with it, but some details conflict.",
                "The scene conflicts with it, or shows nothing that it applies to.",
            ),
        ),
    )
    return tuple(replace(question, derived=True) for question in questions)


def pairing_question(first: str, second: str) -> JudgeQuestion:
    """Attribute decoupling's one question. Its judge never sees the prompt, so it names only the things."""
    question = standard_question(
        ASSESSMENT_POINT,
        f'Does the picture show both "{first}" and "{second}", related to each other in one scene?',
        rubric(
            "Both can be recognised, and one is in, on, with or acting on the other.",
            "Both are there, but one is hard to recognise, or they are unrelated or merged.",
            "One or both are missing, or replaced by something else.",
        ),
    )
    return replace(question, derived=True)
