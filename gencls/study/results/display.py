"""The table of results as people read it: in a terminal, in HTML and in LaTeX."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from gencls.study.scoring.scorers import TAKEN
from gencls.text import for_html, for_latex, printable

WIDTH = 100
MOST_SIZES_SHOWN = 6
TEXT_COLUMNS = ("data", "model", "method", "prior", "note")
HEADINGS = {"log_loss": "log-loss", "log_density": "log density", "brier": "Brier", "ece": "ECE"}


def heading(score: str) -> str:
    return HEADINGS.get(score, score)


def scorers_in(table: pd.DataFrame) -> list[str]:
    """The columns that `scoring` added."""
    return [name for name in table if f"{name}_se" in table and name not in TAKEN]


def number(value: float, decimals: int = 3) -> str:
    """At most six characters or so, however wrong a model is."""
    if np.isnan(value):
        return "-"
    if abs(value) >= 1e5:
        return f"{value:.1e}".replace("e+0", "e").replace("e+", "e")
    return f"{value:.{decimals}f}"


def with_error(value: float, error: float = np.nan, sign: str = "") -> str:
    decimals = 3 if abs(value) < 10 else 2 if abs(value) < 100 else 1 if abs(value) < 1000 else 0
    shown = (sign if value >= 0 else "") + number(value, decimals)
    return shown if np.isnan(error) else f"{shown} ± {number(error, decimals)}"


def duration(seconds: float) -> str:
    if np.isnan(seconds):
        return "-"
    if seconds < 0.9995:
        return f"{1000 * seconds:.0f} ms" if seconds >= 0.001 else "<1 ms"
    return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"


def plain_text(view: RenderableType) -> str:
    console = Console(width=WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(view)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def in_notebook(title: str, body: str) -> str:
    # The class keeps a notebook's MathJax away from dollar signs in names.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{for_html(title)}</strong></p>\n{body}</div>'
    )


class ResultsView:
    """The results' cells as text, with each distinct note turned into a numbered footnote."""

    def __init__(
        self,
        table: pd.DataFrame,
        title: str,
        notes: list[str],
        rank_by: str,
        curves: pd.DataFrame | None = None,
    ) -> None:
        self.rank_by, self.scorers = rank_by, scorers_in(table)
        self.curves = None if curves is None else _curve_cells(curves, rank_by)
        self.title, self.notes, self.best = title, notes, table["best"].tolist()
        self.footnotes = {
            note: f"[{i}]" for i, note in enumerate(dict.fromkeys(filter(None, table["note"])), 1)
        }
        self.cells = pd.DataFrame([self._cells(row) for _, row in table.iterrows()])
        self.starts_group = (table["model"] != table["model"].shift()).tolist()

    def _cells(self, row: pd.Series) -> dict[str, str]:
        cells = {key: row[key] for key in ("model", "method", "prior")}
        gap = "best" if row["best"] else with_error(row["difference"], row["difference_se"], "+")
        own = ["log_density"] if "log_density" in row else ["accuracy", "log_loss", "brier", "ece"]
        for place, score in enumerate(own + self.scorers):
            error = row.get(f"{score}_se", np.nan) if score == self.rank_by else np.nan
            is_failed = place == 0 and row["status"] == "failed"
            cells[heading(score)] = "failed" if is_failed else with_error(row[score], error)
            if score == self.rank_by:
                cells["vs best"] = gap
        cells["time"] = duration(row["seconds"])
        return cells | ({"note": self.footnotes.get(row["note"], "")} if self.footnotes else {})

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        footnotes = Table.grid(padding=(0, 1))
        footnotes.add_column(no_wrap=True)
        footnotes.add_column(overflow="fold")
        for note, mark in self.footnotes.items():
            footnotes.add_row(Text(mark), Text(printable(note)))
        parts: list[RenderableType] = [Text(printable(self.title), style="bold"), ""]
        for block in self._blocks(min(WIDTH, options.max_width)):
            parts += [*_lines(block, self.best, options), ""]
        parts += [footnotes, ""] if self.footnotes else []
        if self.curves is not None:
            caption, cells = self.curves
            parts += [Text(caption, style="bold"), "", *_lines(cells, [False] * len(cells), options), ""]
        yield Constrain(Group(*parts, *(Text(printable(note), style="dim") for note in self.notes)), WIDTH)

    def _blocks(self, width: int) -> list[pd.DataFrame]:
        """The scorers go below the other columns if there is no room beside them."""
        extra = [name for name in self.scorers if name != self.rank_by]
        if not extra or sum(column_widths(self.cells)) <= width:
            return [self.cells]
        below = self.cells[["model", "method", "prior", *extra]]
        return [self.cells.drop(columns=extra), *(below.iloc[:, at] for at in column_blocks(below, 3, width))]

    def html(self) -> str:
        kinds = [
            " ".join(kind for kind, applies in (("best", best), ("first", first)) if applies)
            for best, first in zip(self.best, self.starts_group, strict=True)
        ]
        lines = [f"{mark} {note}" for note, mark in self.footnotes.items()] + self.notes
        notes = "".join(f'<p class="note">{for_html(line)}</p>\n' for line in lines)
        curves = f"<p>{for_html(self.curves[0])}</p>\n{html_table(self.curves[1])}" if self.curves else ""
        return html_table(self.cells, kinds) + notes + curves

    def latex(self) -> str:
        """A `tabular` that needs the booktabs package, then its footnotes. Times are left out."""
        cells = self.cells.drop(columns="time")
        alignment = "".join("l" if name in TEXT_COLUMNS else "r" for name in cells)
        lines = ["% Needs \\usepackage{booktabs}.", f"\\begin{{tabular}}{{{alignment}}}", "\\toprule"]
        lines += [" & ".join(map(for_latex, cells.columns)) + r" \\", "\\midrule"]
        for index, (_, row) in enumerate(cells.iterrows()):
            if index and self.starts_group[index]:
                lines.append("\\addlinespace")
            shown = [for_latex(c) if name in TEXT_COLUMNS else latex_number(c) for name, c in row.items()]
            shown = [f"\\textbf{{{cell}}}" if self.best[index] and cell else cell for cell in shown]
            lines.append(" & ".join(shown) + r" \\")
        lines += ["\\bottomrule", "\\end{tabular}"]
        for note, mark in self.footnotes.items():
            lines.append(f"\\par{{\\footnotesize {for_latex(f'{mark} {note}')}\\par}}")
        return "\n".join(lines) + "\n"


def column_widths(cells: pd.DataFrame) -> list[int]:
    """With the gap that follows each column."""
    return [2 + max(cell_len(printable(text)) for text in [name, *column]) for name, column in cells.items()]


def column_blocks(cells: pd.DataFrame, n_keys: int, width: int) -> list[list[int]]:
    """The columns' positions, in blocks that fit `width`. Each block starts with the first `n_keys`."""
    widths, keys = column_widths(cells), list(range(n_keys))
    blocks = [[*keys, n_keys]]
    for position in range(n_keys + 1, len(widths)):
        if sum(widths[at] for at in blocks[-1]) + widths[position] > width + 2:
            blocks.append([*keys])
        blocks[-1].append(position)
    return blocks


def _lines(cells: pd.DataFrame, bold: list[bool], options: ConsoleOptions) -> list[Text]:
    """The roomiest layout that fits. A rich table would fold long names and cut numbers short."""
    cells, width = cells.map(printable), min(WIDTH, options.max_width)
    rule = "-" if options.ascii_only else "─"
    for headings, gap in product(([], ["model"], ["model", "prior"]), ("  ", " ")):
        body = cells.drop(columns=headings)
        body = body if gap == "  " else body.replace(" ± ", "±", regex=True)
        widths = {name: max(map(cell_len, [name, *body[name]])) for name in body}
        if (total := sum(widths.values()) + len(gap) * (len(widths) - 1)) <= width:
            break

    def line(values: Iterable[str], is_bold: bool) -> Text:
        padded = []
        for (name, room), value in zip(widths.items(), values, strict=True):
            space = " " * (room - cell_len(value))
            padded.append(value + space if name in TEXT_COLUMNS else space + value)
        return Text(gap.join(padded).rstrip(), style="bold" if is_bold else "")

    lines, previous = [line(body.columns, True), Text(rule * min(total, width))], ""
    for index, is_bold in enumerate(bold):
        if (heading := ", ".join(cells.loc[index, headings])) != previous:
            lines.append(Text(f"{heading}:", style="italic"))
        lines.append(line(body.loc[index], is_bold))
        previous = heading
    return lines


def _curve_cells(curves: pd.DataFrame, score: str) -> tuple[str, pd.DataFrame]:
    """A caption, and the ranking score in a column for each of a few training sizes."""
    sizes = curves["n_train"].unique()
    shown = sizes[np.unique(np.linspace(0, len(sizes) - 1, MOST_SIZES_SHOWN).round().astype(int))]
    cells = curves.loc[curves["n_train"] == sizes[0], ["model", "method", "prior"]].reset_index(drop=True)
    is_marked = ~curves["status"].isin(["ok", "failed"]) & curves["n_train"].isin(shown)
    text = np.where(is_marked, "*", "") + curves[score].map(with_error).mask(
        curves["status"] == "failed", "failed"
    )
    for size in shown:
        cells[f"{size:,}"] = text[curves["n_train"] == size].to_numpy()
    caption = (
        f"{heading(score).capitalize() if score.startswith('log_') else heading(score)} by training rows"
    )
    caption += f", at {len(shown)} of {len(sizes)} sizes" if len(shown) < len(sizes) else ""
    return caption + (" (*: not every fit was ok)" if is_marked.any() else ""), cells


def latex_number(cell: str) -> str:
    if cell == "-":
        return "--"
    return cell.replace("-", "$-$").replace("±", r"$\pm$").replace("inf", r"$\infty$")


def html_table(cells: pd.DataFrame, kinds: list[str] | None = None) -> str:
    """A table of text `cells`; `kinds` are the rows' CSS classes."""
    sides = ["left" if name in TEXT_COLUMNS else "right" for name in cells]

    def line(tag: str, values: list[str], kind: str) -> str:
        weight = ";font-weight:bold" if "best" in kind else ""
        inner = "".join(
            f'<{tag} style="text-align:{side}{weight}">{for_html(value)}</{tag}>'
            for side, value in zip(sides, values, strict=True)
        )
        return f'<tr class="{kind}">{inner}</tr>\n'

    rows = zip(cells.to_numpy().tolist(), kinds or [""] * len(cells), strict=True)
    body = "".join(line("td", values, kind) for values, kind in rows)
    return (
        f'<div style="overflow-x:auto"><table>\n<thead>{line("th", list(cells), "")}</thead>\n'
        f"<tbody>\n{body}</tbody></table></div>\n"
    )
