"""The report as one HTML page that needs no other file, and runs no script."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from tsbias import __version__
from tsbias.report import tables
from tsbias.report.case import Case
from tsbias.spectrum import Status

_STYLE = """
:root { color-scheme: light dark; --soft: light-dark(#5b6470, #9aa4b1); --rule: #8884 }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 58rem; margin: auto; padding: 1.5rem }
h1, h2, li { overflow-wrap: anywhere }
h1 { margin-bottom: 0 }
h2 { margin: 2.5rem 0 0; padding-top: 1rem; border-top: 1px solid var(--rule) }
h3 { font-size: 1rem; margin: 1.6rem 0 .3rem }
.soft, figcaption, th, dt { color: var(--soft) }
p.soft { margin-top: .2rem }
.verdict { padding: .8rem 1rem .8rem 2rem; border-left: 3px solid #0072b2; background: #0072b214 }
.verdict li + li { margin-top: .4rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .9rem; font-variant: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--rule); text-align: right }
th, td { white-space: nowrap }
th { font-weight: 500 }
.words { text-align: left }
.learnt { color: light-dark(#00795a, #4fd1a5) }
.over_smoothed, .inventing, .early, .late { color: light-dark(#b84a00, #ffa266); font-weight: 600 }
.too_little, .unsure { color: var(--soft) }
figure { margin: 1.8rem 0; break-inside: avoid }
img { max-width: 100%; background: white; border-radius: 4px }
figcaption, dl, footer { font-size: .85rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem; overflow-wrap: anywhere }
dd { margin: 0 }
footer { margin-top: 2.5rem }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STATUS_CLASSES = {status.value: status.name.lower() for status in Status}


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes
    inches: float  # wide


def page(cases: Sequence[Case], own: Sequence[Sequence[Picture]], shared: Sequence[Picture]) -> str:
    """`own` has each case's pictures; `shared` has those of all the runs."""
    body = ["<h1>Spectral diagnosis</h1>"]
    if len(cases) > 1:
        body += html_table(tables.comparison(cases))
    for case, pictures in zip(cases, own, strict=True):
        body += _case(case, pictures)
    if shared:
        body += ["<h2>Over training</h2>", *map(html_picture, shared)]
    return document(", ".join(case.name for case in cases), body, tables.KEY)


def document(title: str, body: Sequence[str], key: str) -> str:
    """A whole page around the HTML in `body`; `key` explains its tables."""
    footer = f'<footer class="soft">{escape(key)} Made by tsbias {__version__}.</footer>'
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(title)} · tsbias</title>",
        f"<style>{_STYLE}</style>",
    ]
    return "\n".join([*head, *body, footer, "</html>\n"])


def _case(case: Case, pictures: Sequence[Picture]) -> Iterator[str]:
    yield f'<h2>{escape(case.name)}</h2><p class="soft">{escape(tables.headline(case))}</p>'
    sentences = "".join(f"<li>{escape(sentence)}</li>" for sentence in case.verdict)
    yield f'<ul class="verdict">{sentences}</ul>'
    yield from map(html_picture, pictures[:1])
    for table in tables.case_tables(case):
        yield from html_table(table)
    yield from map(html_picture, pictures[1:])
    if facts := tables.settings(case):
        rows = "".join(f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in facts.items())
        yield f"<details><summary>Settings and Fourier modes</summary><dl>{rows}</dl></details>"


def html_table(table: tables.Table) -> Iterator[str]:
    def cell(tag: str, header: str, text: str) -> str:
        status = _STATUS_CLASSES.get(text, "") if header == "Verdict" else ""
        kind = f' class="words {status}"' if table.holds_words(header) else ""
        return f"<{tag}{kind}>{escape(text)}</{tag}>"

    yield f'<h3>{escape(table.title)}</h3><div class="wide"><table>'
    for tag, row in (("th", table.headers), *(("td", row) for row in table.rows)):
        cells = (cell(tag, header, text) for header, text in zip(table.headers, row, strict=True))
        yield f"<tr>{''.join(cells)}</tr>"
    yield "</table></div>"


def html_picture(picture: Picture) -> str:
    caption, data = escape(picture.caption), base64.b64encode(picture.png).decode()
    width = round(picture.inches * 132)
    image = f'<img alt="{caption}" width="{width}" src="data:image/png;base64,{data}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
