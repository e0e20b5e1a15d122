"""The sections that make a copy of the report a record: the data, the methods, the settings and the inputs."""

from importlib.metadata import version
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.analysis.movers import FALSE_DISCOVERY_RATE
from polilean_cli.pipeline.files import to_json
from polilean_cli.privacy import MIN_GROUP, Scope
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.settings import shared_settings, without_home
from polilean_cli.report.words import count, listed, number

_STAGES = {
    "ingest": "Reading the files",
    "events": "Choosing what to study",
    "sentiment": "Scoring tweets",
    "build": "Building the matrices",
    "scale": "Scaling the graph",
    "solve": "Scoring accounts",
    "analyze": "Working out the findings",
    "timme": "Training TIMME",
}
_LIBRARIES = ("polilean", "numpy", "scipy", "osqp", "duckdb", "scikit-learn", "vaderSentiment")
_MAX_FILES_SHOWN = 200
_PAPER = (
    "Wong, F. M. F., Tan, C. W., Sen, S. and Chiang, M. (2016). Quantifying political leaning from tweets, retweets, "
    "and retweeters. IEEE Transactions on Knowledge and Data Engineering, 28(8), 2158–2172. "
    "doi:10.1109/TKDE.2016.2553667"
)
_SCORERS = {
    "political": "VADER (Hutto and Gilbert, 2014), adapted to political text",
    "ternary": "the paper’s ternary rule on VADER (Hutto and Gilbert, 2014)",
    "learned": "a model learned from labelled tweets",
}


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def data_section(report: ReportInputs) -> Section:
    section = Section("data", "The data", paragraphs=[_summary(report)])
    unscored = report.findings.unscored
    if len(unscored):
        rows: list[list[object]] = [list(row.values()) for row in unscored.to_pylist()]
        section.listings.append(
            Listing("Left without a score" if report.findings.scale else "Not placed", ["Who", "Why", "Accounts"], rows)
        )
    return section


def _add_run(section: Section, report: ReportInputs) -> None:
    manifests = {stage: report.manifests[stage] for stage in _STAGES if stage in report.manifests}
    notes = [note for stage, manifest in manifests.items() if stage != "timme" for note in manifest.notes]
    if notes:
        rows: list[list[object]] = [[note] for note in report.redactor.notes(notes)]
        section.listings.append(Listing("What the run noted", [], rows))
    counts = [
        (_STAGES[stage], name.replace("_", " "), value)
        for stage, manifest in manifests.items()
        for name, value in manifest.counts.items()
        if value != 0
    ]
    numbers = pa.table([pa.array(map(str, column)) for column in zip(*counts, strict=True)], ["step", "count", "value"])
    columns, rows = ["Step", "Count", "Value"], [[*row] for row in counts]
    section.listings.append(Listing("Every count", columns, rows, "", "counts", numbers, folded=True))


def _summary(report: ReportInputs) -> str:
    read, studied = (report.manifests[stage].counts for stage in ("ingest", "events"))
    sentences = [f"{count(int(read['files']), 'file')} held {count(int(read['records_read']), 'record')}."]
    dropped = {
        "repeated": "repeats",
        "superseded": "earlier versions of edited tweets",
        "erased": "deleted or withheld on request",
        "non_tweets": "records other than tweets",
        "unreadable": "unreadable",
    }
    if found := [f"{read[key]:,} {reason}" for key, reason in dropped.items() if read.get(key)]:
        sentences.append(f"Dropped on reading: {', '.join(found)}.")
    for kind in ("tweet", "link"):
        if total := int(studied.get(f"{kind}s_read", 0)):
            kept = int(studied[f"{kind}s_kept"])
            part = "All" if kept == total else f"After the study’s filter, {kept:,} of the"
            sentences.append(f"{part} {count(total, kind)} were studied.")
    users = report.findings.users
    sources = report.findings.sources
    sentences.append(
        f"{len(sources) - sources['camp'].null_count:,} of {count(len(sources), 'source')} and "
        f"{users.placed:,} of {count(users.everyone, 'user')} were placed."
    )
    return " ".join(sentences)


def record_section(report: ReportInputs) -> Section:
    settings, files = shared_settings(report), _files(report)
    chosen = {
        key: report.findings.fit[key] for key in ("alpha", "lambda", "neighbors", "solver", "refine", "zero_point")
    }
    inputs = to_json({"files": files, "chosen": chosen, "versions": versions()})
    rows: list[list[object]] = [[file["path"], file["size"], file["fingerprint"]] for file in files[:_MAX_FILES_SHOWN]]
    caption = f"`inputs.json` lists all {len(files):,}." if len(files) > len(rows) else ""
    rerun = "Put it beside the study file to rerun the study."
    if settings.withheld:
        rerun = f"To rerun the study, first restore what was withheld from {listed(settings.withheld)}."
    return Section(
        "record",
        "Record",
        paragraphs=[
            "Beside this page, `inputs.json` holds the inputs’ fingerprints, the values chosen from the data and the "
            f"versions used, and `settings.yaml` every setting as it ran. {rerun}"
        ],
        listings=[
            Listing("Settings", ["Setting", "Value"], _flattened(settings.values), folded=True),
            Listing("Inputs", ["File", "Bytes", "Fingerprint"], rows, caption, folded=True),
        ],
        files={"settings.yaml": settings.as_yaml().encode(), "inputs.json": inputs},
    )


def _files(report: ReportInputs) -> list[dict[str, Any]]:
    files = report.files
    paths = report.redactor.texts([without_home(file["path"]) for file in files], Scope.ANYONE)
    # By what is shown: the order of the real names would hint at those withheld.
    shown = [file | {"path": path} for file, path in zip(files, paths, strict=True)]
    return sorted(shown, key=lambda file: (file["path"], file["fingerprint"] or ""))


def _flattened(settings: dict[str, Any], prefix: str = "") -> list[list[object]]:
    rows: list[list[object]] = []
    for key, value in settings.items():
        if isinstance(value, dict):
            rows += _flattened(value, f"{prefix}{key}.")
        elif key in ("events", "periods") and isinstance(value, list):
            rows += _flattened({str(number): span for number, span in enumerate(value, 1)}, f"{key}.")
        elif value != []:
            rows.append([prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)])
    return rows


def methods_section(report: ReportInputs) -> Section:
    libraries = versions()
    opening = (
        f"Political leaning was estimated with polilean {libraries.pop('polilean')}, which builds on the method of "
        "Wong, Tan, Sen and Chiang (2016)."
    )
    software = (
        f"The seed was {report.study.seed}, and the libraries were "
        f"{listed(f'{name} {release}' for name, release in libraries.items())}."
    )
    fitted = [] if report.findings.fit["fixed"] else [*_graph(report), *_events(report)]
    departures = f"The analysis departs from the paper as follows. {' '.join(_departures(report))}"
    paragraphs = [" ".join([opening, *fitted, *_accounts(report), software]), departures]
    paragraphs += [*_measures(report), _PAPER]
    section = Section("methods", "Methods", paragraphs=paragraphs)
    _add_run(section, report)
    return section


def _graph(report: ReportInputs) -> list[str]:
    settings, fit, link = report.study.sources, report.findings.fit, report.link
    anchors = report.findings.sources.filter(pc.field("anchor") != 0).to_pylist()
    by_camp = []
    for camp in report.camps.own:
        own = [anchor for anchor in anchors if anchor["camp"] == camp]
        names = [anchor["name"] for anchor in own if anchor["is_named"]]
        by_camp.append(f"{listed(names) if names else count(len(own), 'account')} for {report.camps.names[camp]}")
    audience = "retweeters" if link == "retweet" else f"accounts linking to them ({', '.join(settings.relations)})"
    kept = "all pairs" if fit["neighbors"] is None else f"each source’s {count(fit['neighbors'], 'nearest neighbour')}"
    alpha = listed(dict.fromkeys(number(float(value)) for value in fit["alpha"]))
    return [
        f"The {len(report.findings.sources):,} sources were the anchors and the accounts with the most {link}s among "
        f"those with at least {settings.min_retweeters:,} {audience}.",
        f"Their similarity was the {'cosine' if fit['similarity'] == 'cosine' else 'Jaccard index'} of their "
        f"audiences, kept for {kept}, and scaled with α = {alpha} (Eq. 8 and 9).",
        f"The anchors were {'; '.join(by_camp)}.",
        f"Eq. 10 was solved {'with OSQP' if fit['solver'] == 'osqp' else 'by conjugate gradients'}, with one camp’s "
        "anchors at 1 and the rest at −1.",
    ]


def _accounts(report: ReportInputs) -> list[str]:
    least = report.study.users.min_retweets
    sentences = [
        "Every account with any evidence was given a probability of each camp, and of none.",
        "A camp’s share is the mean of those probabilities, with Wilson’s interval, widened by what a threefold error "
        "in every account’s odds would change.",
    ]
    if least:
        sentences.append(f"Figures on users cover those with at least {count(least, report.link)} of sources.")
    if report.level("polarisation"):
        sentences.append(
            "Polarisation (Eq. 12) is the distance between the means of the two camps’ users, each taken at the mean "
            "score of the sources that they linked to (Eq. 11) and counted in their likeliest camp."
        )
    return sentences


def _measures(report: ReportInputs) -> list[str]:
    sentences = {
        "Segregation was measured against sources’ camps that were fitted without the users concerned (Gentzkow, "
        "Shapiro and Taddy, 2019).": report.level("segregation") and not report.findings.fit["fixed"],
        "Its intervals, and those of all differences, come from a jackknife over blocks of users.": report.level(
            "segregation"
        ),
        "The dip test is that of Hartigan and Hartigan (1985), on the users’ places by correspondence analysis.": (
            report.level("dip")
        ),
        "Movers were found by Fisher’s exact test against the drift of their camps, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE} (Benjamini and Hochberg, 1995).": len(report.findings.measures.movers.counts),
        "Correlations are Pearson’s r.": report.findings.validation or report.findings.popularity,
    }
    return [paragraph] if (paragraph := " ".join(text for text, applies in sentences.items() if applies)) else []


def _events(report: ReportInputs) -> list[str]:
    if not (used := report.findings.fit["events_used"]):
        return []
    weight = report.findings.fit["lambda"]
    sentences = [
        f"Its event term covered {count(used, 'event')}{f', with λ = {number(float(weight))}' if weight else ''}."
    ]
    if given := report.findings.events.given:
        sentences.append(f"For {given:,} of them y was given in advance.")
    return sentences


def _departures(report: ReportInputs) -> list[str]:
    sentences = list(report.findings.fit["departures"])
    if report.findings.events.scored:
        scorer = _SCORERS[report.study.sentiment.chosen_scorer]
        sentences.insert(0, f"Tweets were scored by {scorer}, in place of SentiStrength.")
    return [*sentences, f"No share is given for a group of fewer than {MIN_GROUP} accounts."]
