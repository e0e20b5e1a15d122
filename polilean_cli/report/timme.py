"""The section on what TIMME found, if that stage is up to date."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.timme import TimmeFindings
from polilean_cli.privacy import Scope
from polilean_cli.report.canvas import (
    COMPACT,
    LINE,
    PERCENT,
    Canvas,
    Chart,
    fitted,
    label_points,
    legend_above,
    text_width,
    values_of,
)
from polilean_cli.report.palette import INK, MUTED, Camps
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count, interval

_LINKS_SHOWN = 3
_DISAGREEMENTS_SHOWN = 20
# By band of confidence, the surest first.
_OPACITIES = (1, 0.55, 0.2)
_LEGEND_COLUMNS = 3


def timme_section(report: ReportInputs) -> Section:
    section = Section("timme", "TIMME: every kind of link")
    if (timme := report.findings.timme) is None:
        section.missing.append(
            "For a second opinion from the graph network TIMME, run `polilean timme`, then `polilean report`."
        )
        return section
    manifest, camps = report.manifests["timme"], report.camps
    about = (
        "TIMME (Xiao et al., 2020) is a graph network that learns camps from all relations at once, given some "
        "labelled accounts. Its confidence is the probability that it gives an account’s likeliest camp."
    )
    if timme.tested:
        held_out, right = count(timme.tested[0], "labelled account"), interval(*timme.tested[1])
        about += f" Of {held_out} that it had not seen, it put {right} in the camp of their label."
    section.paragraphs.append(" ".join([about, *report.redactor.texts(manifest.notes, Scope.SOURCES)]))
    _add_probabilities(section, timme, camps)
    _add_relations(section, timme)
    _add_embedding(section, timme, camps)
    _add_disagreements(section, timme, camps, independent=manifest.counts["labels_from"] != "solve")
    _add_links(section, timme)
    return section


def _colours(camps: Camps) -> dict[str, str]:
    return {name: camps.colours[key] for key, name in camps.names.items()}


def _add_probabilities(section: Section, timme: TimmeFindings, camps: Camps) -> None:
    if not len(numbers := camps.named(timme.probabilities, "camp")):
        return
    caption = f"The likeliest camp of {count(sum(numbers['accounts'].to_pylist()), 'account')}, by TIMME’s confidence."
    draw = partial(_draw_probabilities, _colours(camps))
    section.charts.append(Chart("timme_probabilities", "TIMME’s camps", caption, numbers, draw))


def _add_relations(section: Section, timme: TimmeFindings) -> None:
    numbers = timme.relations
    if not len(numbers):
        section.missing.append("The relations’ importance needs more labelled accounts in two camps, to hold some out.")
        return
    caption = (
        "The share of the gap between the camps’ held-out accounts that is lost when one relation’s links are "
        "shuffled, with its standard error. Zero means that the model does not need the relation."
    )
    section.charts.append(Chart("timme_relations", "Importance of each relation", caption, numbers, _draw_relations))


def _add_embedding(section: Section, timme: TimmeFindings, camps: Camps) -> None:
    if not len(numbers := camps.named(timme.embedding, "camp")):
        return
    caption = (
        "The accounts’ embeddings, pooled in a grid. Across is the direction that parts the camps most. A circle’s "
        "size shows how many accounts it holds, and its colour their commonest camp."
    )
    draw = partial(_draw_embedding, _colours(camps))
    section.charts.append(Chart("timme_map", "Map of the embedding", caption, numbers, draw))


def _add_disagreements(section: Section, timme: TimmeFindings, camps: Camps, independent: bool) -> None:
    if not timme.agreement and not len(timme.disagreements):
        return
    shares = [f"{interval(*share)} of {count(scored, noun)}" for noun, (scored, share) in timme.agreement.items()]
    if shares:
        caveat = "" if independent else " It was trained on these scores, so this is no independent check."
        section.paragraphs.append(f"The graph network TIMME agrees on the camp of {' and '.join(shares)}.{caveat}")
    numbers = camps.named(timme.disagreements, "camp", "timme_camp")
    if not len(numbers):
        section.paragraphs.append("The two methods disagree on the camp of no source.")
        return
    rows: list[list[object]] = [
        [row["name"], row["camp"], row["timme_camp"], f"{row['timme_confidence']:.2f}", row["trained_on"]]
        for row in numbers.slice(0, _DISAGREEMENTS_SHOWN).to_pylist()
    ]
    caption = f"They differ on {count(len(numbers), 'source')}. The sharpest disagreements come first."
    columns = ["Source", "This study", "TIMME", "TIMME’s confidence", "Trained on"]
    section.listings.append(
        Listing("Where the methods disagree", columns, rows, caption, "timme_disagreements", numbers)
    )


def _add_links(section: Section, timme: TimmeFindings) -> None:
    numbers = timme.missing_links
    if not len(numbers):
        section.missing.append("None of the likeliest missing links joins two sources, so none may be listed here.")
        return
    rows: list[list[object]] = [
        [row["relation"], row["from"], row["to"], f"{row['score']:.3f}"]
        for row in numbers.to_pylist()
        if row["rank"] <= _LINKS_SHOWN
    ]
    caption = "Links between sources that the model expects and the data lacks."
    columns = ["Relation", "From", "To", "Score"]
    section.listings.append(Listing("The likeliest missing links", columns, rows, caption, "timme_links", numbers))


def _draw_probabilities(colours: dict[str, str], canvas: Canvas, numbers: pa.Table) -> None:
    """Each camp has a row of `numbers` for each band of confidence."""
    bands = len(_OPACITIES)
    camps, accounts = numbers["camp"].to_pylist()[::bands], values_of(numbers, "accounts").reshape(-1, bands)
    names = [fitted(name, 1.1) for name in camps]
    (axes,) = canvas.panels(max(0.6, 0.22 * len(camps)), left=max(map(text_width, names)) + 0.15)
    rows, starts, legend = np.arange(len(camps)), accounts.cumsum(1) - accounts, []
    for at, (band, opacity) in enumerate(zip(numbers.slice(0, bands).to_pylist(), _OPACITIES, strict=True)):
        axes.barh(rows, accounts[:, at], 0.7, starts[:, at], color=[colours[camp] for camp in camps], alpha=opacity)
        legend.append((Patch(facecolor=MUTED, alpha=opacity), f"{100 * band['low']:.0f}–{band['high']:.0%}"))
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(camps) - 0.4, -0.6), xlabel="Accounts")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(COMPACT)
    legend_above(axes, legend, room=canvas.width)


def _draw_relations(canvas: Canvas, numbers: pa.Table) -> None:
    names = [fitted(name, 1.1) for name in numbers["relation"].to_pylist()]
    (axes,) = canvas.panels(max(0.6, 0.3 * len(names)), left=max(map(text_width, names)) + 0.15, top=0.1)
    errors = np.nan_to_num(values_of(numbers, "importance_error"))
    rows = np.arange(len(names))
    axes.barh(rows, values_of(numbers, "importance"), 0.6, color=MUTED, xerr=errors, error_kw={"linewidth": 1})
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="Share of the separation lost")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PERCENT)


def _draw_embedding(colours: dict[str, str], canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named; each of the others is a cell of a grid."""
    named, cells = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    camps = sorted(set(cells["camp"].to_pylist()))
    (axes,) = canvas.panels(2.7, left=0.3, top=0.12 + 1.25 * LINE * math.ceil(len(camps) / _LEGEND_COLUMNS))
    accounts = values_of(cells, "accounts")
    sizes = 5 + 50 * np.log(accounts) / np.log(max(accounts.max(), 2))
    shades = [colours[camp] for camp in cells["camp"].to_pylist()]
    # Pale, so that names can be read on top.
    axes.scatter(values_of(cells, "x"), values_of(cells, "y"), sizes, shades, alpha=_OPACITIES[1], linewidths=0)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True)
    marks = [Patch(facecolor=colours[camp], alpha=_OPACITIES[1]) for camp in camps]
    names = [fitted(camp, canvas.width / min(len(camps), _LEGEND_COLUMNS) - 0.45) for camp in camps]
    axes.legend(marks, names, loc="lower left", bbox_to_anchor=(0, 1.01), ncols=_LEGEND_COLUMNS)
    points = np.column_stack([values_of(named, "x"), values_of(named, "y")])
    axes.update_datalim(points)
    axes.autoscale_view()
    axes.autoscale(False)
    written = label_points(axes, points, named["account"].to_pylist())
    axes.plot(*points[written].T, "o", color=INK, markersize=2.8)
