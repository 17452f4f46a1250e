"""A rendered figure, which the output formats can embed without loading matplotlib."""

from typing import NamedTuple


class RenderedFigure(NamedTuple):
    slug: str
    title: str
    png: bytes
    pdf: bytes
