"""The report of a comparison over several data sets."""

from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from gencls.study.figures.ranks import critical_difference, size_for
from gencls.study.report.gallery import Gallery
from gencls.study.report.page import page, paragraph
from gencls.study.results.across_sets import AcrossSetsView
from gencls.study.results.display import ResultsView
from gencls.study.results.ranks import verdict
from gencls.text import for_html

if TYPE_CHECKING:
    from gencls.study.multi_comparison import MultiComparison


def report_html(study: "MultiComparison", view: AcrossSetsView, gallery: Gallery) -> str:
    sections = {"Ranks": _ranks(study, gallery), "Scores": view.html(), "Data sets": _sets(study)}
    return page("Comparison of fits across data sets", study.title, sections)


def _ranks(study: "MultiComparison", gallery: Gallery) -> str:
    body = paragraph(verdict(study.test))
    if study.test is None:
        return body
    draw = partial(critical_difference, study)
    body += gallery.image(draw, "Critical difference", size_for(len(study.ranks)))
    return body + paragraph("Rank 1 is the best. A bar joins rows that the test cannot tell apart.")


def _sets(study: "MultiComparison") -> str:
    body = ""
    for name, one in study.comparisons.items():
        link = quote(f"{study.record['sets'][name]['folder']}/report.html")
        body += f'<h3>{for_html(one.title)}</h3>\n<p><a href="{link}">Its report and figures</a></p>\n'
        body += ResultsView(one.table, one.title, one.notes, one.rank_by).html()
    return body
