"""The frame of a report: one HTML page that needs no other file."""

from importlib.resources import files

from gencls.text import for_html

PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{heading}</title>
<style>{css}</style>
</head>
<body><main>
<h1>{heading}</h1>
<p class="lead">{title}.</p>
<nav>{links}</nav>
{sections}
</main></body>
</html>
"""


def page(heading: str, title: str, sections: dict[str, str]) -> str:
    """`sections` holds HTML by heading. An empty one is left out."""
    shown = [(name.lower().replace(" ", "-"), name, body) for name, body in sections.items() if body]
    return PAGE.format(
        heading=for_html(heading),
        title=for_html(title),
        css=files("gencls.study.report").joinpath("report.css").read_text(encoding="utf-8"),
        links="".join(f'<a href="#{anchor}">{name}</a>' for anchor, name, _ in shown),
        sections="\n".join(f'<section id="{a}"><h2>{name}</h2>\n{body}</section>' for a, name, body in shown),
    )


def paragraph(text: str) -> str:
    return f"<p>{for_html(text)}</p>\n"


def side_by_side(images: list[str]) -> str:
    return f'<div class="panels">{"".join(images)}</div>'
