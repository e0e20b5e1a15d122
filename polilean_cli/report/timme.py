"""The section on what TIMME found, if that stage is up to date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.timme import TimmeFindings
from polilean_cli.privacy import Scope
from polilean_cli.report.canvas import (
    COMPACT,
    INK,
    LEFT,
    MUTED,
    PERCENT,
    PLAIN,
    RIGHT,
    Canvas,
    Chart,
    fitted,
    label_points,
    text_width,
    values_of,
)
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count, percent, signed

_LINKS_SHOWN = 3
_DISAGREEMENTS_SHOWN = 20
# Pale, so that names can be read on top.
_SHADES = LinearSegmentedColormap.from_list("sides", ["#9cc9e3", "#d9d9d9", "#f2bf97"])


def timme_section(report: ReportInputs) -> Section:
    section = Section("timme", "TIMME: every kind of link")
    if (timme := report.findings.timme) is None:
        section.missing.append(
            "For a second opinion from the graph network TIMME, run `polilean timme`, then `polilean report`."
        )
        return section
    manifest = report.manifests["timme"]
    about = (
        "TIMME (Xiao et al., 2020) is a graph network that learns sides from all relations at once, given some "
        f"labelled accounts. Its p_right is the probability that an account is closer to {report.sides.right}."
    )
    if (accuracy := manifest.counts.get("test_accuracy")) is not None:
        held_out = count(int(manifest.counts["labels_test"]), "labelled account")
        about += f" Of {held_out} that it had not seen, it put {percent(float(accuracy))} on the side of their label."
    section.paragraphs.append(" ".join([about, *report.redactor.texts(manifest.notes, Scope.SOURCES)]))
    section.charts.append(_probabilities(timme))
    _add_relations(section, timme)
    _add_embedding(section, timme)
    _add_disagreements(section, timme, independent=manifest.counts["labels_from"] != "solve")
    _add_links(section, timme)
    return section


def _probabilities(timme: TimmeFindings) -> Chart:
    numbers = timme.probabilities
    caption = f"For {count(sum(numbers['accounts'].to_pylist()), 'account')}. Near 0.5 the model cannot tell."
    return Chart("timme_probabilities", "TIMME’s probabilities", caption, numbers, _draw_probabilities)


def _add_relations(section: Section, timme: TimmeFindings) -> None:
    numbers = timme.relations
    if not len(numbers):
        section.missing.append("The relations’ importance needs more labelled accounts on each side, to hold some out.")
        return
    caption = (
        "The share of the gap between the two sides’ held-out accounts that is lost when one relation’s links are "
        "shuffled, with its standard error. Zero means that the model does not need the relation."
    )
    section.charts.append(Chart("timme_relations", "Importance of each relation", caption, numbers, _draw_relations))


def _add_embedding(section: Section, timme: TimmeFindings) -> None:
    numbers = timme.embedding
    caption = (
        "The accounts’ embeddings, pooled in a grid: across, the log odds of p_right. A circle’s size shows how "
        "many accounts it holds, and its colour their mean p_right."
    )
    section.charts.append(Chart("timme_map", "Map of the embedding", caption, numbers, _draw_embedding))


def _add_disagreements(section: Section, timme: TimmeFindings, independent: bool) -> None:
    shares = [f"{percent(share)} of {count(scored, noun)}" for noun, (scored, share) in timme.agreement.items()]
    if shares:
        caveat = "" if independent else " It was trained on these scores, so this is no independent check."
        section.findings.append(f"The graph network TIMME agrees on the side of {' and '.join(shares)}.{caveat}")
    numbers = timme.disagreements
    if not len(numbers):
        section.paragraphs.append("The two methods disagree on the side of no source.")
        return
    rows: list[list[object]] = [
        [row["name"], signed(row["score"]), f"{row['p_right']:.2f}", row["trained_on"]]
        for row in numbers.slice(0, _DISAGREEMENTS_SHOWN).to_pylist()
    ]
    caption = f"They differ on {count(len(numbers), 'source')}. The sharpest disagreements come first."
    columns = ["Source", "Score", "p_right", "Trained on"]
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


def _draw_probabilities(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(1.6, top=0.1)
    low, high, accounts = (values_of(numbers, name) for name in ("low", "high", "accounts"))
    for side, colour in ((low < 0.5, LEFT), (low >= 0.5, RIGHT)):
        axes.stairs(accounts * side, np.append(low, high[-1]), fill=True, color=colour, linewidth=0)
    axes.set(xlim=(-0.02, 1.02), xticks=[0, 0.25, 0.5, 0.75, 1], ylabel="Accounts")
    axes.xaxis.set_major_formatter(PLAIN)
    axes.yaxis.set_major_formatter(COMPACT)
    canvas.name_ends(axes, "p_right")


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


def _draw_embedding(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named; each of the others is a cell of a grid."""
    named, cells = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    (axes,) = canvas.panels(2.7, left=0.3, top=0.08)
    accounts = values_of(cells, "accounts")
    sizes = 5 + 50 * np.log(accounts) / np.log(max(accounts.max(), 2))
    axes.scatter(
        values_of(cells, "x"), values_of(cells, "y"), sizes, _SHADES(values_of(cells, "p_right")), linewidths=0
    )
    axes.set(xticks=[], yticks=[], ylabel="Main other direction")
    axes.spines[:].set(visible=True)
    canvas.name_ends(axes, "", drop=0.07)
    points = np.column_stack([values_of(named, "x"), values_of(named, "y")])
    axes.update_datalim(points)
    axes.autoscale_view()
    axes.autoscale(False)
    written = label_points(axes, points, named["account"].to_pylist())
    axes.plot(*points[written].T, "o", color=INK, markersize=2.8)
