"""Sections and samples as one HTML page, which may load nothing and run only its own script."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from itertools import count
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from ..runs.folder import versions
from .blocks import Figure, Section, Table
from .formats import encoded, files_of
from .samples import Packed

SCRIPTS = ("cards.js", "samples.js", "views.js")
STYLES = ("page.css", "blocks.css", "samples.css")
_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _address(data: bytes, suffix: str) -> str:
    return f"data:{_MEDIA_TYPES.get(suffix, 'text/plain')};base64,{base64.b64encode(data).decode()}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(_asset),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"kind": lambda value: type(value).__name__, "address": _address}


class Download(NamedTuple):
    """The files of a table or a figure."""

    block: Table | Figure
    name: str
    """Their stem, which no other block has."""
    files: Mapping[str, bytes]
    """By extension."""
    inches: float = 0
    """The width of a figure that matplotlib drew."""

    @property
    def printed(self) -> bool:
        return self.block.printed if isinstance(self.block, Table) else self.inches > 0


class Page:
    """The sections are rendered once, so that the room that they leave for samples is known."""

    def __init__(self, title: str, sections: Sequence[Section]) -> None:
        self.downloads: dict[int, Download] = {}
        """Of each table and figure that it shows, by the block's `id`."""
        self._title, template = title, _TEMPLATES.get_template("section.html")
        self._sections = [(x, Markup(template.render(section=x, download=self.download))) for x in sections]

    def download(self, block: Table | Figure) -> Download:
        if id(block) not in self.downloads:
            taken = {each.name for each in self.downloads.values() if type(each.block) is type(block)}
            names = (f"{block.name}-{number}" if number > 1 else block.name for number in count(1))
            name = next(name for name in names if name not in taken)
            if isinstance(block, Table):
                found = Download(block, name, files_of(replace(block, name=name)))
            elif isinstance(block.draw, str):
                found = Download(block, name, {"svg": encoded(block.draw)})
            else:
                from .figures import render  # matplotlib takes longer to load than most reports to write

                found = Download(block, name, *render(block.title, block.draw))
            self.downloads[id(block)] = found
        return self.downloads[id(block)]

    def html(self, samples: Sequence[Packed] = ()) -> bytes:
        """The whole page, with the samples before the last section."""
        style, script = ("\n".join(map(_asset, names)) for names in (STYLES, SCRIPTS))
        policy = (
            f"default-src 'none'; img-src data:; style-src {_allowed(style)}; script-src {_allowed(script)}; "
            "base-uri 'none'; form-action 'none'"
        )
        page = _TEMPLATES.get_template("page.html").render(
            title=self._title,
            version=versions().get("dolab", ""),
            parts=[*self._sections[:-1], *((each, None) for each in samples), self._sections[-1]],
            policy=Markup(policy),
            style=Markup(style),
            script=Markup(script),
        )
        return encoded(page)
