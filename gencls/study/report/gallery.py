"""A report's figures, each drawn once for the page and for its files."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from gencls.atomic import replacing
from gencls.messages import for_reader
from gencls.study.figures.numbers import numbers
from gencls.study.report.page import paragraph
from gencls.text import file_stem, for_html, write_csv

# Text stays text in an SVG, so the reader's fonts supply any glyph that matplotlib's lack.
# Journals refuse the Type 3 fonts that a PDF would otherwise have.
LOOK = {"svg.fonttype": "none", "svg.hashsalt": "gencls", "pdf.fonttype": 42}
# Without a date, the same study gives the same bytes.
LEFT_OUT = {"svg": ["Creator", "Date", "Format", "Type"], "pdf": ["CreationDate"]}
INDEX = "index.csv"


@dataclass(frozen=True)
class _Drawn:
    description: str
    images: dict[str, bytes]
    numbers: pd.DataFrame


class Gallery:
    def __init__(self) -> None:
        self._figures: dict[str, _Drawn] = {}

    def image(
        self, draw: Callable[..., Any], description: str, size: tuple[float, float] = (4.9, 3.8)
    ) -> str:
        """Draw a figure, keep it, and return its HTML."""
        with matplotlib.style.context(["default", LOOK]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(figsize=size)
            try:
                ax = draw(ax=figure.add_subplot())
            except (ValueError, MemoryError) as error:  # The study's scores are still worth a report.
                return paragraph(f"{description}: not drawn. {for_reader(error)}")
            # One pass, where a layout engine would measure everything twice and draw it twice.
            TightLayoutEngine(pad=0.5).execute(figure)
            images = {"svg": _rendered(figure, "svg"), "pdf": _rendered(figure, "pdf")}
        name = file_stem(description, taken=[*self._figures, Path(INDEX).stem])
        self._figures[name] = _Drawn(description, images, numbers(ax))
        data = base64.b64encode(images["svg"]).decode()
        return f'<img alt="{for_html(description)}" src="data:image/svg+xml;base64,{data}">\n'

    def save(self, folder: Path) -> list[Path]:
        """Write each figure and its numbers. An earlier study's figures go: they would pass for these."""
        folder.mkdir(exist_ok=True)
        earlier, written = _listed_in(folder), []
        for name, drawn in self._figures.items():
            for kind, image in drawn.images.items():
                written.append(folder / f"{name}.{kind}")
                with replacing(written[-1]) as file:
                    file.write(image)
            written.append(folder / f"{name}.csv")
            write_csv(drawn.numbers, written[-1])
        for path in set(earlier) - set(written):
            path.unlink()
        listing = [(name, drawn.description) for name, drawn in self._figures.items()]
        write_csv(pd.DataFrame(listing, columns=["figure", "description"]), folder / INDEX)
        return [*written, folder / INDEX]


def _rendered(figure: Figure, kind: Literal["svg", "pdf"]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=200, metadata=dict.fromkeys(LEFT_OUT[kind]))
    return buffer.getvalue()


def _listed_in(folder: Path) -> list[Path]:
    """The files that a gallery wrote there. Any other is the user's."""
    if not (folder / INDEX).is_file():
        return []
    lines = (folder / INDEX).read_text(encoding="utf-8", errors="replace").splitlines()
    names = {line.split(",")[0] for line in lines[1:]} if lines[:1] == ["figure,description"] else set()
    return [path for path in folder.iterdir() if path.stem in names and path.suffix[1:] in ("csv", *LEFT_OUT)]
