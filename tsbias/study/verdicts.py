"""The paper's claims over seeds and variants, as tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from tsbias.report import load_case
from tsbias.report.records import Record
from tsbias.report.tables import word
from tsbias.study.claims import CLAIMS, MODELS, Claim, Evidence, Outcome, Runs
from tsbias.study.groups import Group, gather, varying, without
from tsbias.study.scores import Sheet, coordinates, sheet
from tsbias.study.spec import Spec

HOLDS, FAILS, DEPENDS, UNTOLD = "holds", "does not hold", "depends on the seed", "cannot tell"

_OWN_AXES = ("model", "data", "variant")
_VARIANTS = ("released", "paper")
_OWNERS = {
    (HOLDS, HOLDS): "the architecture",
    (HOLDS, FAILS): "the released code",
    (FAILS, HOLDS): "the paper variant",
    (FAILS, FAILS): "neither",
}


def verdict(outcomes: Sequence[bool | None]) -> str:
    """A claim holds only if it does in every seed, and so not if one cannot tell."""
    if all(outcome is None for outcome in outcomes):
        return UNTOLD
    return HOLDS if all(outcomes) else DEPENDS if any(outcomes) else FAILS


def claim_sheets(spec: Spec, groups: Sequence[Group]) -> Iterator[Sheet]:
    groups = [group for group in groups if group.cells[0].config.model in MODELS]
    rows: list[Record] = []
    seeds: list[Record] = []
    for alike in gather(groups, _OWN_AXES):
        context, runs = coordinates(without(alike[0].place, _OWN_AXES)), _evidence(alike)
        for claim in CLAIMS:
            for data in claim.data:
                head = {**context, "claim": claim.text, "data": data}
                outcomes = {name: _judge(claim, data, runs[name]) for name in _VARIANTS}
                if any(outcomes.values()):
                    rows.append(head | _summary(outcomes))
                seeds += [
                    head | {"variant": variant, "seed": seed, **vars(outcome)}
                    for variant, by_seed in outcomes.items()
                    for seed, outcome in by_seed.items()
                ]
    if not rows:
        return
    axes = [axis for axis in varying(spec, groups) if axis not in _OWN_AXES]
    claimed = {"Claim": word("claim"), "Data": word("data")}
    columns = claimed | {name: word(f"{name}_summary") for name in _VARIANTS}
    columns["Belongs to"] = word("belongs_to")
    yield sheet("claims", "The paper's claims", rows, axes, columns, list(columns))
    criteria = [{"claim": claim.text, "criterion": claim.criterion} for claim in CLAIMS]
    columns = {"Claim": word("claim"), "A seed bears it out if": word("criterion")}
    yield sheet("criteria", "The criteria", criteria, [], columns, list(columns))
    columns = claimed | {name: word(f"{name}_figures") for name in _VARIANTS}
    table = sheet(
        "", "The figures behind the claims, seed by seed", rows, axes, columns, [*columns]
    )
    yield Sheet("evidence", table.table, seeds)


def _evidence(groups: Sequence[Group]) -> dict[str, dict[int, Runs]]:
    """By variant and seed."""
    runs: dict[str, dict[int, dict[tuple[str, str], Evidence]]] = {name: {} for name in _VARIANTS}
    for group in groups:
        for cell in (cell for cell in group.cells if cell.config.seed in group.finished):
            config = cell.config
            of_seed = runs[config.variant].setdefault(config.seed, {})
            of_seed[config.model, config.data] = Evidence.of(load_case(cell.folder))
    return {variant: dict(sorted(by_seed.items())) for variant, by_seed in runs.items()}


def _judge(claim: Claim, data: str, runs: Mapping[int, Runs]) -> dict[int, Outcome]:
    outcomes = {}
    for seed, of_seed in runs.items():
        with suppress(LookupError):
            outcomes[seed] = claim.test(of_seed, data)
    return outcomes


def _summary(outcomes: Mapping[str, Mapping[int, Outcome]]) -> Record:
    record: Record = {}
    for variant, by_seed in outcomes.items():
        if held := [outcome.holds for outcome in by_seed.values()]:
            record[variant] = verdict(held)
            record[f"{variant}_summary"] = f"{verdict(held)} ({held.count(True)} of {len(held)})"
            record[f"{variant}_figures"] = "; ".join(item.figures for item in by_seed.values())
    if all(variant in record for variant in _VARIANTS):
        record["belongs_to"] = _OWNERS.get((record["released"], record["paper"]), "unsettled")
    return record
