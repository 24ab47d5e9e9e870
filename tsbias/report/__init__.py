"""Diagnoses and run folders as tables, charts, figures and a page.

matplotlib loads only with `tsbias.report.export`.
"""

from tsbias.report.case import Case, load_case, load_cases
from tsbias.report.records import describe, summary
from tsbias.report.terminal import render, render_cases

__all__ = ["Case", "describe", "load_case", "load_cases", "render", "render_cases", "summary"]
