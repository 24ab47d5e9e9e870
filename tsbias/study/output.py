"""A study summed up, and written to its folder as tables, figures and one page."""

import itertools
from collections.abc import Sequence
from html import escape
from pathlib import Path

from tsbias.report import markup
from tsbias.report.records import Record
from tsbias.runs import summarize
from tsbias.study import groups, scores
from tsbias.study.cells import Cell
from tsbias.study.execution import standing
from tsbias.study.spec import Spec
from tsbias.study.verdicts import claim_sheets

_OWN_FILES = ".written"  # lists the files of the last summary, for the next to replace


class Summary:
    """What the finished cells show; the others are counted, and left out of every figure."""

    def __init__(self, spec: Spec, cells: Sequence[Cell]) -> None:
        self._spec, self._cells = spec, cells
        everything = groups.group_cells(spec, cells)
        self._groups = chosen = groups.choose(spec, everything)
        self._comparison = groups.comparison_of(spec, chosen)
        self.sheets = [scores.score_sheet(spec, chosen)]
        self.sheets += scores.choice_sheets(spec, everything, chosen)
        if self._comparison:
            self.sheets += scores.pair_sheets(spec, chosen, self._comparison)
            self.sheets += scores.chain_sheets(spec, chosen, self._comparison)
        if spec.claims:
            self.sheets += claim_sheets(spec, chosen)

    def write(self, folder: Path) -> Path:
        """Replace the folder's earlier summary, and give the path of the page."""
        from tsbias.report import export, page
        from tsbias.study import figures

        spec, tables = self._spec, folder / "tables"
        with export.exporting(folder):
            _remove_earlier(folder)
            before = _files(folder)
            export.write_csv(tables / "cells.csv", list(map(_cell_record, self._cells)))
            text = [
                f"# {markup.markdown_text(spec.name)}\n",
                f"{markup.markdown_text(spec.about)}\n",
            ]
            body = [f"<h1>{escape(spec.name)}</h1>", f'<p class="soft">{escape(spec.about)}</p>']
            for sheet in self.sheets:
                table = sheet.table
                export.write_csv(tables / f"{sheet.name}.csv", sheet.records)
                (tables / f"{sheet.name}.md").write_text(markup.markdown(table), "utf-8")
                (tables / f"{sheet.name}.tex").write_text(markup.latex(table), "utf-8")
                text += [f"## {markup.markdown_text(table.title)}\n", markup.markdown(table)]
                body += page.html_table(table)
            axis = self._comparison.axis if self._comparison else None
            for drawing in itertools.chain(
                figures.paper_figures(self._groups) if spec.claims else (),
                figures.score_figures(spec, self._groups, axis),
            ):
                body.append(page.html_picture(export.save_drawing(drawing, folder, "")))
            (folder / "study.md").write_text("\n".join([*text, scores.KEY, ""]), "utf-8")
            (folder / "study.html").write_text(page.document(spec.name, body, scores.KEY), "utf-8")
            (folder / _OWN_FILES).write_text("\n".join(sorted(_files(folder) - before)), "utf-8")
        return folder / "study.html"


def _files(folder: Path) -> set[str]:
    return {
        f"{part}/{path.name}"
        for part in ("tables", "figures")
        for path in (folder / part).iterdir()
    }


def _remove_earlier(folder: Path) -> None:
    """Or a table that this summary lacks would stay, and pass for its own."""
    if (listing := folder / _OWN_FILES).exists():
        for name in _files(folder) & set(listing.read_text("utf-8").splitlines()):
            (folder / name).unlink()


def _cell_record(cell: Cell) -> Record:
    summary = summarize(cell.folder)
    status, made = summary.status, summary.info and summary.info.provenance
    state, message = standing(cell)
    record = {"cell": cell.name, **scores.coordinates(cell.place), "state": state}
    if state == "finished":
        test = status.test["model"]
        record |= {"mse": test.mse, "mae": test.mae, "steps": status.step}
    if status.best:
        record |= {"validation_mse": status.best.val_mse, "best_epoch": status.best.epoch}
    if status.progress:
        record["seconds"] = status.progress.seconds
    if made:
        record |= {"run_on": f"{made.device}, {made.backend}, {made.precision}"}
    return record | {"message": message}
