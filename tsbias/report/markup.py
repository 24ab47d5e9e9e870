"""Tables as Markdown and LaTeX. Whatever a cell holds stays text."""

import re

from tsbias.report.tables import Table

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be its arguments
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
        "±": r"$\pm$", "–": "--",
    }
)  # fmt: skip


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    rule = ["---" if table.holds_words(header) else "--:" for header in table.headers]
    head, *body = ([markdown_text(cell) for cell in row] for row in (table.headers, *table.rows))
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *body))


def latex(table: Table) -> str:
    """A `tabular` with the rules of the booktabs package."""
    alignment = "".join("l" if table.holds_words(header) else "r" for header in table.headers)
    head, *body = (
        " & ".join(" ".join(cell.split()).translate(_LATEX) for cell in row) + r" \\"
        for row in (table.headers, *table.rows)
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
