"""Figure 10 of the paper: leaning by the columns of the labels file."""

import itertools
import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats
from polilean_cli.errors import StudyError, suggest
from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Section
from polilean_cli.report.words import count, listed, number
from polilean_cli.stages.report.redaction import Words
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results
from polilean_cli.stages.report.sources import add_popularity, score_bins
from polilean_cli.tables.arrow import floats

_IDENTIFYING = ("account", "user_id", "handle")
_FREE_SOURCES = "(FROM shown_sources WHERE anchor = 0)"
_MOST_COLUMNS = 8
# A numeric column with more values than this is cut into ranges.
_MOST_NUMBERS = 12
_RANGES = 6
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
# A whole number this long is an id, and the ends of a range of them would be ids too.
_ID = re.compile(r"\d{5,}")

Groups = dict[str, Floats]


def groups_section(results: Results) -> Section:
    section = Section("groups", "Leaning by group and popularity")
    add_popularity(section, results)
    columns = _chosen_columns(results)
    if not results.context.study.labels:
        section.missing.append(
            "Leaning by group needs a labels file with a column such as type or state: set `labels`."
        )
        return section
    populations = [(noun, _scores(results, view)) for noun, view in (("source", _FREE_SOURCES), ("user", "all_users"))]
    grouped = {}
    for column in columns:
        values = _values(results, column)
        # The paper's figure is of sources. A column that describes too few of them may still describe users.
        found = ((noun, _group(values, scores)) for noun, scores in populations)
        if usable := next(((noun, groups) for noun, groups in found if groups), None):
            grouped[column] = usable
    shown = list(grouped) if results.context.study.report.group_by else list(grouped)[:_MOST_COLUMNS]
    titles = dict(zip(columns, results.redactor.texts(columns, Words.SOURCES), strict=True))
    for column in sorted(shown, key=lambda column: len(grouped[column][1])):
        taken = {chart.name for chart in section.charts}
        section.charts.append(_chart(results, titles[column], *grouped[column], taken))
    if too_fine := [titles[column] for column in columns if column not in grouped and _has_values(results, column)]:
        section.missing.append(
            f"Leaning by {listed(too_fine)} needs a value that at least {SMALLEST_GROUP} scored accounts share."
        )
    if others := [titles[column] for column in grouped if column not in shown]:
        section.missing.append(f"For leaning by {listed(others)}, name the columns in `report.group_by`.")
    return section


def _chosen_columns(results: Results) -> list[str]:
    columns = [name for name in results.labels.column_names if name not in _IDENTIFYING]
    chosen = [re.sub(r"\W+", "_", name.strip().lower()) for name in results.context.study.report.group_by]
    for name in chosen:
        if name not in columns:
            raise StudyError(
                f"report.group_by: the labels file has no column {name!r} to group by."
                f"{suggest(name, columns) or ' It has ' + listed(columns) + '.'}"
            )
    return list(dict.fromkeys(chosen)) or columns


def _has_values(results: Results, column: str) -> bool:
    return bool(results.labels[column].null_count < len(results.labels))


def _scores(results: Results, view: str) -> Floats:
    """In the order of the labels' rows."""
    found = results.query(f"SELECT fit.score FROM labels LEFT JOIN {view} AS fit USING (account) ORDER BY account")
    return floats(found["score"])


def _values(results: Results, column: str) -> list[str | None]:
    if column == "side":
        names = {-1: results.sides.left, 0: "neutral", 1: results.sides.right}
        return [names.get(side) for side in np.sign(floats(results.labels["side"]))]
    values: list[str | None] = pc.utf8_trim_whitespace(results.labels[column].cast(pa.string())).to_pylist()
    return values


def _group(values: list[str | None], scores: Floats) -> Groups:
    """The scores under each value that enough accounts share, in the order to draw them."""
    rows = np.array([row for row in np.flatnonzero(np.isfinite(scores)) if values[row]], dtype=int)
    texts, scores = [str(values[row]) for row in rows], scores[rows]
    is_number = np.array([_NUMBER.fullmatch(text) is not None for text in texts], dtype=bool)
    # A few such as "n/a" do not stop a column from being numeric.
    if len(set(texts)) > _MOST_NUMBERS and is_number.mean() > 0.8 and not all(map(_ID.fullmatch, texts)):
        numbers = [float(text.replace(",", ".")) for text, wanted in zip(texts, is_number, strict=True) if wanted]
        return _ranges(np.array(numbers), scores[is_number])
    members, spelling = defaultdict(list), dict[str, str]()
    for text, score in zip(texts, scores, strict=True):
        members[spelling.setdefault(text.casefold(), text)].append(score)
    groups = {text: np.array(found) for text, found in members.items() if len(found) >= SMALLEST_GROUP}
    return dict(sorted(groups.items(), key=lambda group: (group[1].mean(), group[0])))


def _ranges(numbers: Floats, scores: Floats) -> Groups:
    """About equal in size. The cuts are rounded and the ends open, so that none is one account's own value."""
    ranges = min(_RANGES, len(numbers) // SMALLEST_GROUP)
    cuts = np.unique([float(f"{cut:.2g}") for cut in np.quantile(numbers, np.arange(1, ranges) / ranges)])
    if not len(cuts):
        return {}
    ends = [number(float(cut)) for cut in cuts]
    names = [f"below {ends[0]}", *(f"{low} to {high}" for low, high in itertools.pairwise(ends)), f"from {ends[-1]}"]
    place = np.searchsorted(cuts, numbers, side="right")
    groups = {name: scores[place == index] for index, name in enumerate(names)}
    return {name: members for name, members in groups.items() if len(members) >= SMALLEST_GROUP}


def _chart(results: Results, title: str, noun: str, groups: Groups, taken: set[str]) -> Chart:
    names = results.redactor.texts(list(groups), Words.NONE if title == "side" else Words.SOURCES)
    edges = score_bins(*groups.values(), a_side=10)
    rows = [
        {
            "group": name,
            "accounts": len(scores),
            "left_share": round(float(np.mean(scores < 0)), 6),
            "right_share": round(float(np.mean(scores > 0)), 6),
            "mean": round(float(scores.mean()), 6),
        }
        | {"low": low, "high": high, "in_bin": in_bin}
        for name, scores in zip(names, groups.values(), strict=True)
        for (low, high), in_bin in zip(itertools.pairwise(edges), np.histogram(scores, edges)[0], strict=True)
    ]
    caption = (
        f"Scores of {count(sum(map(len, groups.values())), noun)}, by the column “{title}” of the labels file. "
        "Each histogram has its own height, and a dot at its mean."
    )
    if len(groups) > charts.MOST_GROUPS:
        caption += f" The {charts.MOST_GROUPS} largest of {len(groups):,} groups are drawn."
    name = "by_" + re.sub(r"[^a-z0-9]+", "_", title.lower())[:40].strip("_")
    while name in taken:
        name += "_"
    heading = f"By labelled {title}" if title in ("side", "score") else f"By {title.replace('_', ' ')}"
    return Chart(name, heading, caption, pa.Table.from_pylist(rows), charts.groups)
