"""Spelling Python arguments as flags.

The library's messages name its arguments in backticks: `max_tokens`, `force=True`, `scoring="likelihood"`.
On the command line, the user is told the running command's flag instead: --max-tokens, --force,
--scoring likelihood.
"""

import re

running: dict[str, str] = {}
"""The running command's flags, by the name of the argument that each one sets."""

_ARGUMENT = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")
RENAMED = {"tasks": "task", "scenes": "scene", "parameters": "assignments"}


def spelled(message: str) -> str:
    """The message with each argument that the running command has a flag for replaced by that flag."""
    return _ARGUMENT.sub(_flag, message)


def _flag(argument: re.Match[str]) -> str:
    name, value = argument.groups()
    flag = running.get(name) or running.get(f"no_{name}") or running.get(RENAMED.get(name, ""))
    if flag is None:
        return argument[0]
    if value in (None, "True", "False"):
        return flag
    return flag + " " + value.strip("\"'")
