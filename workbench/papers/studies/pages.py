"""An executed notebook as one HTML file, with no script and nothing to fetch."""

import html
import re
from xml.etree.ElementTree import tostring

from bs4 import BeautifulSoup
from latex2mathml.converter import convert_to_element
from nbconvert import HTMLExporter
from nbformat import NotebookNode

_MATH = re.compile(r"\$\$((?:\\.|[^\\$])+)\$\$|\$((?:\\.|[^\\$])+)\$", re.DOTALL)

# Other outputs may hold the user's text, in which a dollar sign is only that.
_TYPESET = ".text_cell_render, .output_latex"

_STYLE = """
body { font: 16px/1.55 Georgia, serif; color: #1c1c1c; background: white;
  max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h1, h2, h3, table { font-family: system-ui, sans-serif; line-height: 1.25 }
h2 { margin-top: 2.2rem }
.text_cell_render { max-width: 46rem }
.output_subarea { overflow-x: auto; margin: 1rem 0 }
img { max-width: 100%; height: auto }
pre { white-space: pre-wrap; font-size: 0.85rem }
code { font-size: 0.85em }
table { border-collapse: collapse; border: 0; font-size: 0.8rem; font-variant-numeric: tabular-nums;
  border-top: 1.5px solid; border-bottom: 1.5px solid }
thead { border-bottom: 1px solid }
th, td { border: 0; padding: 0.25rem 0.55rem; text-align: left !important; vertical-align: top }
tbody tr:nth-child(even) td { background: #f4f6f8 }
tbody th { font-weight: 500 }
math[display=block] { width: max-content; margin: 0.4rem 0 }
mtd { text-align: left; text-align: -webkit-left; padding: 0.15em 0 }
.anchor-link { display: none }
"""


def page(notebook: NotebookNode) -> str:
    """The notebook's text and results without its code. Browsers typeset its MathML themselves."""
    exporter = HTMLExporter(  # type: ignore[no-untyped-call]
        template_name="basic", exclude_input=True, exclude_output_prompt=True
    )
    body = BeautifulSoup(exporter.from_notebook_node(notebook)[0], "html.parser")
    for each in body.select(".anchor-link, .prompt, .output_stderr"):
        each.decompose()
    for cell in body.select("table.dataframe tbody :is(td, th)"):
        if cell.string == "NaN":
            cell.string = "–"
        elif " " not in cell.get_text():  # or a line would break inside 1e-05
            cell["style"] = "white-space: nowrap"
    for part in body.select(_TYPESET):
        for text in part.find_all(string=_MATH):
            if not text.find_parent(["code", "pre"]):
                text.replace_with(BeautifulSoup(_typeset(str(text)), "html.parser"))
    title = html.escape(body.h1.get_text() if body.h1 else "Report")
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>{body}</body>\n</html>\n"
    )


def _typeset(text: str) -> str:
    parts = _MATH.split(text)  # text, a displayed formula or None, an inline one or None, text, …
    writers = (html.escape, lambda tex: _mathml(tex, "block"), lambda tex: _mathml(tex, "inline"))
    return "".join(writers[place % 3](part) for place, part in enumerate(parts) if part)


def _mathml(latex: str, display: str) -> str:
    # The converter lacks `aligned` and space between rows, and its own serialiser would let names
    # through as markup.
    known = latex.replace("{aligned}", "{align*}").replace(r"\\[1ex]", r"\\")
    formula = convert_to_element(known, display=display)
    for element in formula.iter():
        element.text = element.text and html.unescape(element.text)
    return tostring(formula, encoding="unicode", short_empty_elements=False)
