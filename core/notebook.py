"""HTML for notebooks, which call an object's `_repr_html_`. All text is escaped."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from .png import png_bytes

SHOWN_SIDE = 192  # pixels


def heading(title: str, about: str) -> str:
    return f"<p><b>{escape(title)}</b> {escape(about)}</p>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def pictures(images: Mapping[str, NDArray[np.uint8]]) -> str:
    """The images side by side, each over its caption."""
    figures = []
    for caption, pixels in images.items():
        source = f"data:image/png;base64,{base64.b64encode(png_bytes(pixels)).decode()}"
        figures.append(
            f'<figure style="display: inline-block; margin: 4px"><img src="{source}" width="{SHOWN_SIDE}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )
    return f"<div>{''.join(figures)}</div>"
