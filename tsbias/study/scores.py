"""The tables of scores: means over seeds, paired differences, and the published figures."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tsbias.report.records import Record
from tsbias.report.tables import Table, number, tabulate, word
from tsbias.study.cells import label, text
from tsbias.study.groups import Group, deviation, gather, mean, partners, varying, without
from tsbias.study.spec import Comparison, Spec, Values

KEY = (
    "Errors are in scaled units, on the test part unless marked. ± is the standard deviation over "
    "seeds. Differences are taken seed by seed, and below 0 is better."
)


@dataclass(frozen=True)
class Sheet:
    """A table to read, and its figures in full for a CSV file."""

    name: str
    table: Table
    records: Sequence[Record]


def sheet(
    name: str,
    title: str,
    records: Sequence[Record],
    axes: Sequence[str],
    columns: dict[str, Callable[[Record], str]],
    words: Sequence[str] = (),
) -> Sheet:
    """The table has a column for each of `axes`, and then `columns`."""
    table = tabulate(title, records, {a: word(a) for a in axes} | columns, [*axes, *words])
    return Sheet(name, table, records)


def coordinates(place: Values) -> Record:
    """For a table: a data file goes by its name."""
    return {
        axis: label({axis: value}) if axis == "data" else text(axis, value)
        for axis, value in place.items()
    }


def _spread(key: str, style: str = "#.4g") -> Callable[[Record], str]:
    def cell(row: Record) -> str:
        value, spread = number(key, style)(row), row[f"{key}_sd"]
        return f"{value} ±{spread:#.2g}" if math.isfinite(spread) else value

    return cell


def _over_seeds(key: str, values: Sequence[float]) -> Record:
    return {key: mean(values), f"{key}_sd": deviation(values)}


def _score(group: Group) -> Record:
    record = {
        **coordinates(group.place),
        "seeds": len(group.finished),
        "planned": len(group.cells),
        **_over_seeds("validation_mse", list(group.validation.values())),
        **_over_seeds("mse", list(group.scores().values())),
        **_over_seeds("mae", list(group.scores("mae").values())),
        "ridge_mse": mean(group.scores(forecast="ridge").values()),
    }
    if group.published:
        figures = group.published.figures
        record |= {f"published_{name}": figures[name] for name in ("mse", "mae") if name in figures}
        record["off"] = off = record["mse"] / figures["mse"] - 1
        if group.published.note:  # the figure is for something else, so no gap to it means much
            record |= {"published_for": group.published.note, "off": math.nan}
        elif "within" in figures and group.finished:
            outcome = "within" if off <= figures["within"] else "not within"
            record["verdict"] = "better" if off < 0 else f"{outcome} {figures['within']:.0%}"
    return record


def _seeds(row: Record) -> str:
    return str(row["seeds"]) + (f" of {row['planned']}" if row["seeds"] < row["planned"] else "")


def score_sheet(spec: Spec, groups: Sequence[Group]) -> Sheet:
    records = [{"model": group.cells[0].config.model} | _score(group) for group in groups]
    columns = {
        "Seeds": _seeds,
        "MSE": _spread("mse"),
        "MAE": _spread("mae"),
        "Ridge": number("ridge_mse", "#.4g"),
        "Published": number("published_mse", ".3f"),
        "For": word("published_for"),
        "Off by": number("off", "+.1%"),
        "Verdict": word("verdict"),
    }
    return sheet("scores", "Scores", records, varying(spec, groups) or ["model"], columns, ["For"])


def choice_sheets(spec: Spec, groups: Sequence[Group], chosen: Sequence[Group]) -> Iterator[Sheet]:
    rivals = [group for alike in gather(groups, spec.choose) if len(alike) > 1 for group in alike]
    records = [
        _score(group) | {"chosen": "yes" if group in chosen and group.validation else "no"}
        for group in rivals
    ]
    columns = {
        "Seeds": _seeds,
        "Validation MSE": _spread("validation_mse"),
        "Chosen": word("chosen"),
    }
    if records:
        yield sheet("choices", "Chosen on validation data", records, varying(spec, rivals), columns)


def _differences(group: Group, other: Group, measure: str = "mse") -> list[float]:
    ours, theirs = group.scores(measure), other.scores(measure)
    return [ours[seed] - theirs[seed] for seed in ours if seed in theirs]


def _direction(differences: Sequence[float]) -> str:
    signs = {"better" if d < 0 else "worse" if d > 0 else "the same" for d in differences}
    if len(signs) > 1:
        return "depends on the seed"
    return f"{signs.pop()} in {'every' if len(differences) > 1 else 'the one'} seed"


def _pair(group: Group, other: Group, axis: str) -> Record:
    differences = _differences(group, other)
    base = mean(mse for seed, mse in other.scores().items() if seed in group.finished)
    record = {
        **coordinates(other.place | group.place),
        "against": coordinates(other.place)[axis],
        "seeds": len(differences),
        "seeds_better": sum(difference < 0 for difference in differences),
        **_over_seeds("mse_difference", differences),
        **_over_seeds("mae_difference", _differences(group, other, "mae")),
        "change": mean(differences) / base if base else math.nan,
        "verdict": _direction(differences),
    }
    if group.published and other.published:
        ratio = group.published.figures["mse"] / other.published.figures["mse"]
        # One figure that stands beside both sides is no published difference.
        record["published_change"] = math.nan if ratio == 1 else ratio - 1
    return record


def pair_sheets(spec: Spec, groups: Sequence[Group], comparison: Comparison) -> Iterator[Sheet]:
    axis = comparison.axis
    records = [
        _pair(group, other, axis)
        for group in groups
        for value, against in comparison.pairs
        if group.place.get(axis) == value
        for other in partners(spec, groups, group, {axis: against})
        if _differences(group, other)
    ]
    columns = {
        "Against": word("against"),
        "MSE difference": _spread("mse_difference", "+#.3g"),
        "Change": number("change", "+.1%"),
        "Published": number("published_change", "+.1%"),
        "Better in": lambda row: f"{row['seeds_better']} of {row['seeds']}",
        "Verdict": word("verdict"),
    }
    axes = [other for other in spec.axes if other == axis or other in varying(spec, groups)]
    if records:
        yield sheet("differences", "Paired differences", records, axes, columns, ["Against"])


def chain_sheets(spec: Spec, groups: Sequence[Group], comparison: Comparison) -> Iterator[Sheet]:
    """The change from a chain's first value to its last, split into its steps."""
    axis, chain = comparison.axis, comparison.chain
    if len(chain) < 3:
        return
    names = [text(axis, value) for value in chain[1:]]
    records = []
    for last in (group for group in groups if group.place.get(axis) == chain[-1]):
        found = [next(partners(spec, groups, last, {axis: value}), None) for value in chain[:-1]]
        links = [group.scores() for group in (*found, last) if group]
        seeds = set.intersection(*map(set, links))
        if len(links) < len(chain) or not seeds:
            continue
        total = [links[-1][seed] - links[0][seed] for seed in seeds]
        record = coordinates(without(last.place, [axis])) | {"seeds": len(seeds)}
        record |= _over_seeds("total", total)
        for name, (before, after) in zip(names, itertools.pairwise(links), strict=True):
            record |= _over_seeds(f"step_{name}", [after[seed] - before[seed] for seed in seeds])
        # A share of a gain that is not there in every seed would mislead.
        gained = max(total) < 0
        record["last_share"] = record[f"step_{names[-1]}"] / mean(total) if gained else math.nan
        records.append(record)
    columns = {
        "Seeds": word("seeds"),
        "In all": _spread("total", "+#.3g"),
        **{f"To {name}": _spread(f"step_{name}", "+#.3g") for name in names},
        "Last step's share": number("last_share", ".0%"),
    }
    title = f"Where the change in MSE comes from, step by step from {text(axis, chain[0])}"
    if records:
        axes = [other for other in varying(spec, groups) if other != axis]
        yield sheet("steps", title, records, axes, columns)
