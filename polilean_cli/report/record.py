"""The sections that make a copy of the report a record: the data, the methods, the settings and the inputs."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import yaml

from polilean_cli.pipeline.files import to_json
from polilean_cli.privacy import MIN_GROUP, Scope
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count, listed, number, signed
from polilean_cli.study.settings import Study

_STAGES = {
    "ingest": "Reading the files",
    "events": "Choosing what to study",
    "sentiment": "Scoring tweets",
    "build": "Building the matrices",
    "scale": "Scaling the graph",
    "solve": "Scoring accounts",
    "timme": "Training TIMME",
}
_LIBRARIES = ("polilean", "numpy", "scipy", "osqp", "duckdb", "scikit-learn", "vaderSentiment")
_MAX_FILES_SHOWN = 200
# Settings whose values come from a fixed vocabulary, and so name no account even if one has the same handle.
_CLOSED = {"model", "timezone", "languages", "exclude_dates", "start", "end", "scorer", "within", "relations"}
_ACCOUNTS = {"anchors", "known", "exclude_accounts"}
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
    manifests = {stage: report.manifests[stage] for stage in _STAGES if stage in report.manifests}
    unscored = report.findings.unscored
    if len(unscored):
        rows: list[list[object]] = [list(row.values()) for row in unscored.to_pylist()]
        section.listings.append(Listing("Left without a score", ["Who", "Why", "Accounts"], rows))
    notes = [note for stage, manifest in manifests.items() if stage != "timme" for note in manifest.notes]
    if notes:
        rows = [[note] for note in report.redactor.texts(notes, Scope.SOURCES)]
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
    return section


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
    sources, from_text = report.findings.sources, report.manifests["solve"].counts.get("users_scored_by_text")
    sentences.append(
        f"{len(sources) - sources['score'].null_count:,} of {count(len(sources), 'source')} and "
        f"{users.with_score:,} of {count(users.everyone, 'user')} have a score."
    )
    if from_text:
        sentences.append(f"For {from_text:,} of those users it rests on text alone, and polarisation leaves them out.")
    return " ".join(sentences)


def record_section(report: ReportInputs) -> Section:
    settings, files = _settings(report), _files(report)
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)
    chosen = {
        key: report.findings.fit[key] for key in ("alpha", "lambda", "neighbors", "solver", "refine", "zero_point")
    }
    inputs = to_json({"files": files, "chosen": chosen, "versions": versions()})
    rows: list[list[object]] = [[file["path"], file["size"], file["fingerprint"]] for file in files[:_MAX_FILES_SHOWN]]
    caption = f"`inputs.json` lists all {len(files):,}." if len(files) > len(rows) else ""
    return Section(
        "record",
        "Record",
        paragraphs=[
            "Beside this page, `settings.yaml` holds every setting as it ran, and `inputs.json` the inputs’ "
            "fingerprints, the values chosen from the data and the versions used."
        ],
        listings=[
            Listing("Settings", ["Setting", "Value"], _flattened(settings), folded=True),
            Listing("Inputs", ["File", "Bytes", "Fingerprint"], rows, caption, folded=True),
        ],
        files={"settings.yaml": text.encode(), "inputs.json": inputs},
    )


def _files(report: ReportInputs) -> list[dict[str, Any]]:
    files = report.files
    paths = report.redactor.texts([_without_home(file["path"]) for file in files], Scope.ANYONE)
    # By what is shown: the order of the real names would hint at those withheld.
    shown = [file | {"path": path} for file, path in zip(files, paths, strict=True)]
    return sorted(shown, key=lambda file: (file["path"], file["fingerprint"] or ""))


def _without_home(path: str) -> str:
    """An absolute path tells of the researcher's machine, and of nothing that the result depends on."""
    return f"…/{PurePath(path).name}" if PurePath(path).is_absolute() else path


def _settings(report: ReportInputs) -> dict[str, Any]:
    settings, redactor = report.study.as_written(), report.redactor
    given = sorted(_free_texts(settings) - _free_texts(Study().as_written()))
    shown = dict(zip(given, redactor.texts([*map(_without_home, given)], Scope.ANYONE), strict=True))
    redacted: dict[str, Any] = _each_text(settings, lambda text: shown.get(text, text))
    redacted["name"] = report.study_name
    redacted["filter"]["exclude_accounts"] = [redactor.listed[name] for name in settings["filter"]["exclude_accounts"]]
    for side, name in zip(("left", "right"), report.sides, strict=True):
        accounts = {key: [redactor.listed[one] for one in settings["camps"][side][key]] for key in ("anchors", "known")}
        redacted["camps"][side] |= {"name": name, **accounts}
    for event, name in zip(redacted["events"], report.event_names, strict=True):
        event["name"] = name
    return redacted


def _free_texts(settings: dict[str, Any]) -> set[str]:
    found: dict[str, str] = {}
    _each_text(settings, lambda text: found.setdefault(text, text))
    return set(found)


def _each_text(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Free text, wherever it is among the settings. Those that are not set are dropped."""
    if key in _CLOSED or key in _ACCOUNTS:
        return value
    if key == "words":
        return {change(word): valence for word, valence in value.items()}
    if isinstance(value, dict):
        return {name: _each_text(inner, change, name) for name, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _flattened(settings: dict[str, Any], prefix: str = "") -> list[list[object]]:
    rows: list[list[object]] = []
    for key, value in settings.items():
        if isinstance(value, dict):
            rows += _flattened(value, f"{prefix}{key}.")
        elif key == "events":
            rows += _flattened({str(number): event for number, event in enumerate(value, 1)}, "events.")
        elif value != []:
            rows.append([prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)])
    return rows


def methods_section(report: ReportInputs) -> Section:
    libraries = versions()
    opening = (
        f"Political leaning was estimated with polilean {libraries.pop('polilean')}, which implements the method of "
        "Wong, Tan, Sen and Chiang (2016)."
    )
    least = report.study.users.min_retweets
    users = (
        f"Users with at least {count(least, report.link)} of scored sources took the mean of those sources’ scores "
        "(Eq. 11), and polarisation is the distance between the two sides’ means (Eq. 12)."
    )
    software = (
        f"The seed was {report.study.seed}, and the libraries were "
        f"{listed(f'{name} {release}' for name, release in libraries.items())}."
    )
    fitted = [] if report.findings.fit["fixed"] else [*_graph(report), *_events(report)]
    departures = f"The analysis departs from the paper as follows. {' '.join(_departures(report))}"
    return Section("methods", "Methods", paragraphs=[" ".join([opening, *fitted, users, software]), departures, _PAPER])


def _graph(report: ReportInputs) -> list[str]:
    settings, fit, link = report.study.sources, report.findings.fit, report.link
    sources = report.findings.sources.select(["name", "anchor", "is_named"]).to_pylist()
    anchors = [[source for source in sources if source["anchor"] == side] for side in (-1, 1)]
    left, right = (
        listed(source["name"] for source in side) if side[0]["is_named"] else count(len(side), "anchor account")
        for side in anchors
    )
    audience = "retweeters" if link == "retweet" else f"accounts linking to them ({', '.join(settings.relations)})"
    kept = "all pairs" if fit["neighbors"] is None else f"each source’s {count(fit['neighbors'], 'nearest neighbour')}"
    alpha = listed(dict.fromkeys(number(float(value)) for value in fit["alpha"]))
    return [
        f"The {len(sources):,} sources were the anchors and the accounts with the most {link}s among those with "
        f"at least {settings.min_retweeters:,} {audience}.",
        f"Their similarity was the {'cosine' if fit['similarity'] == 'cosine' else 'Jaccard index'} of their "
        f"audiences, kept for {kept}, and scaled with α = {alpha} (Eq. 8 and 9).",
        f"The scale was fixed by {left} at −1 ({report.sides.left}) and {right} at +1 ({report.sides.right}), and "
        f"Eq. 10 was solved {'with OSQP' if fit['solver'] == 'osqp' else 'by conjugate gradients'}.",
    ]


def _events(report: ReportInputs) -> list[str]:
    if not (used := report.findings.fit["events_used"]):
        return []
    sentences = [
        f"Its event term covered {count(used, 'event')}, with λ = {number(float(report.findings.fit['lambda']))}."
    ]
    if given := report.findings.events.given:
        sentences.append(f"For {given:,} of them y was given in advance.")
    return sentences


def _departures(report: ReportInputs) -> list[str]:
    sentences = list(report.findings.fit["departures"])
    if report.findings.events.scored:
        scorer = _SCORERS[report.study.sentiment.chosen_scorer]
        sentences.insert(0, f"Tweets were scored by {scorer}, in place of SentiStrength.")
    if report.findings.fit["blocs"]:
        sentences.append(f"Users with most of their {report.link}s in a third bloc were left out of users’ figures.")
    if threshold := report.findings.users.threshold:
        sentences.append(
            f"Users’ shares were counted from {signed(threshold)}, midway between the means of the two groups "
            "into which their scores fall."
        )
    return [*sentences, f"No figure is given for a group of fewer than {MIN_GROUP} accounts."]
