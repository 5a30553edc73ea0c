"""Reading a user's text, TOML or JSON file, whatever its encoding and line ends."""

import logging
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import StrPath

logger = logging.getLogger(__name__)


def read_text(path: StrPath) -> str:
    """Return the file's text, with "\\n" for line ends. Warn if its encoding is not UTF-8.

    Raises InputError if the file cannot be read or is not text.
    """
    import chardet

    path = Path(path).expanduser()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give the path of a text file.") from error
    detected = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    if (encoding := detected["encoding"]) is None:
        raise InputError(f"{path} is not text. Save it as UTF-8 text.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in one encoding, or is cut short. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not text: it holds a zero byte. Save it as UTF-8 text.")
    if not encoding.lower().startswith(("ascii", "utf-8")):
        logger.warning(
            "%s is not UTF-8, so it was read as %s. If that is wrong, save it as UTF-8.", path, encoding
        )
    # Files that were joined together keep each part's byte order mark.
    return unicodedata.normalize("NFC", re.sub(r"\r+\n|\r", "\n", text.replace("\ufeff", "")))


def read_toml(path: StrPath) -> dict[str, Any]:
    """Return the tables of a TOML file. Raises InputError as `read_text` does, or if it is not valid."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Correct it there. Write paths with /, use no curly quotes "
            "or no-break spaces, and leave out any ``` around it."
        ) from None


def read_json(path: StrPath) -> Any:
    """Return the value in a JSON file. Raises InputError as `read_text` and `parse_json` do."""
    return parse_json(read_text(path), path)


def parse_json(text: str, path: StrPath, first_line: int = 1) -> Any:
    """Parse JSON, allowing comments and trailing commas. `text` starts at `first_line` of `path`.

    Raises InputError, naming the line, if it is not valid or an object gives a key two different values.
    """
    import rapidjson

    class Decoder(rapidjson.Decoder):
        def start_object(self) -> list[tuple[str, Any]]:
            return []

        def end_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for key, value in pairs:
                if found.setdefault(key, value) is not value and found[key] != value:
                    raise InputError(f"{path}: an object gives {key!r} twice, with two values. Keep one.")
            return found

    try:
        return Decoder(parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)(text)
    except (ValueError, RecursionError) as error:
        if not (syntax := re.search(r"offset (\d+): (.*)", str(error))):
            raise
        data, offset = text.encode(), int(syntax[1])
        line = first_line + data[:offset].count(b"\n")
        rest = (data[offset:] or data[-30:])[:30].decode(errors="ignore")
        raise InputError(
            f"{path}, line {line}: not valid JSON at {rest!r}. {syntax[2]} Correct it."
        ) from None
