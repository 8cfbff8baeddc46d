"""A comparison over several data sets as people read it: in a terminal, in HTML and in LaTeX."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.constrain import Constrain
from rich.text import Text

from gencls.study.results.display import WIDTH, column_blocks, column_widths, latex_number, with_error
from gencls.study.results.tables import KEYS
from gencls.text import for_html, for_latex, printable

PAGE_WIDTH, LATEX_WIDTH = 112, 88  # In characters.


@dataclass(frozen=True)
class Grid:
    """Text cells, of which the first `n_keys` columns name a line and the others are numbers."""

    cells: pd.DataFrame
    bold: np.ndarray
    n_keys: int

    def blocks(self, width: int) -> list[Self]:
        positions = column_blocks(self.cells, self.n_keys, width)
        return [type(self)(self.cells.iloc[:, at], self.bold[:, at], self.n_keys) for at in positions]

    def lines(self) -> list[list[tuple[str, bool, bool]]]:
        """Each cell's text, and whether it is bold and whether a key. The header comes first."""
        texts = [list(self.cells), *self.cells.to_numpy().tolist()]
        bold = np.vstack([np.zeros(len(texts[0]), bool), self.bold])
        return [
            [(text, bold[row, at], at < self.n_keys) for at, text in enumerate(line)]
            for row, line in enumerate(texts)
        ]

    def text(self, rule: str) -> list[Text]:
        widths, lines = column_widths(self.cells), list[Text]()
        for line in self.lines():
            padded = []
            for (text, is_bold, is_key), width in zip(line, widths, strict=True):
                shown, space = printable(text), " " * (width - 2 - cell_len(printable(text)))
                style = "bold" if is_bold or not lines else ""
                padded.append(Text(shown + space if is_key else space + shown, style=style))
            lines.append(Text("  ").join(padded))
        return [lines[0], Text(rule * (sum(widths) - 2)), *lines[1:]]

    def html(self) -> str:
        def cell(tag: str, text: str, is_bold: bool, is_key: bool) -> str:
            style = f"text-align:{'left' if is_key else 'right'}" + ";font-weight:bold" * bool(is_bold)
            return f'<{tag} style="{style}">{for_html(text)}</{tag}>'

        header, *body = (
            f"<tr>{''.join(cell('td' if row else 'th', *one) for one in line)}</tr>\n"
            for row, line in enumerate(self.lines())
        )
        table = f"<table>\n<thead>{header}</thead>\n<tbody>\n{''.join(body)}</tbody></table>"
        return f'<div style="overflow-x:auto">{table}</div>\n'

    def latex(self) -> str:
        def cell(is_header: bool, text: str, is_bold: bool, is_key: bool) -> str:
            shown = for_latex(text) if is_header or is_key else latex_number(text)
            return f"\\textbf{{{shown}}}" if is_bold else shown

        header, *body = (
            " & ".join(cell(not row, *one) for one in line) + r" \\" for row, line in enumerate(self.lines())
        )
        alignment = "l" * self.n_keys + "r" * (self.cells.shape[1] - self.n_keys)
        lines = [f"\\begin{{tabular}}{{{alignment}}}", "\\toprule", header, "\\midrule", *body]
        return "\n".join([*lines, "\\bottomrule", "\\end{tabular}"]) + "\n"


def score_grid(table: pd.DataFrame, ranks: pd.DataFrame, score: str) -> Grid:
    """The score of each row on each set, with the mean ranks. The longer side runs down the page."""
    errors = table.get(f"{score}_se", np.nan * table[score])
    shown = [with_error(*pair) for pair in zip(table[score], errors, strict=True)]
    text = np.where(table["status"] == "ok", "", "*") + pd.Series(shown, table.index)
    table = table.assign(text=text.mask(table["status"] == "failed", "failed"))
    rows = pd.MultiIndex.from_frame(pd.concat([ranks[KEYS], table[KEYS]]).drop_duplicates())
    sets = [(name, own.set_index(KEYS)) for name, own in table.groupby("data", sort=False)]
    means = ranks.set_index(KEYS)["mean_rank"]
    names = ["mean rank", *(name for name, _ in sets)]
    texts = [means.map("{:.2f}".format), *(own["text"] for _, own in sets)]
    bests = [means == means.min(), *(own["best"] for _, own in sets)]
    cells = np.array([column.astype(object).reindex(rows, fill_value="-") for column in texts]).T
    bold = np.array([column.reindex(rows, fill_value=False) for column in bests], dtype=bool).T
    if len(sets) > len(rows):
        down = np.roll(np.arange(len(names)), -1)  # The mean rank goes last.
        keys, cells, bold = pd.DataFrame({"data": np.array(names)[down]}), cells.T[down], bold.T[down]
        names = [" ".join(part for part in key if part != "none") for key in rows]
    else:
        keys = rows.to_frame(index=False)
    grid = pd.concat([keys, pd.DataFrame(cells, columns=names)], axis=1)
    return Grid(grid, np.hstack([np.zeros(keys.shape, bool), bold]), keys.shape[1])


@dataclass(frozen=True)
class AcrossSetsView:
    grid: Grid
    title: str
    notes: list[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts: list[RenderableType] = [Text(printable(self.title), style="bold"), ""]
        for block in self.grid.blocks(min(WIDTH, options.max_width)):
            parts += [*block.text("-" if options.ascii_only else "─"), ""]
        yield Constrain(Group(*parts, *(Text(printable(note)) for note in self.notes)), WIDTH)

    def html(self) -> str:
        notes = "".join(f'<p class="note">{for_html(note)}</p>\n' for note in self.notes)
        return "".join(block.html() for block in self.grid.blocks(PAGE_WIDTH)) + notes

    def latex(self) -> str:
        tables = "\\par\\medskip\n".join(block.latex() for block in self.grid.blocks(LATEX_WIDTH))
        notes = "".join(f"\\par{{\\footnotesize {for_latex(note)}\\par}}\n" for note in self.notes)
        return f"% Needs \\usepackage{{booktabs}}.\n{tables}{notes}"
