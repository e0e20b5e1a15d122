"""What makes a copy of the folder a record: the account of the data, the settings and the inputs' fingerprints."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import yaml

from polilean_cli.pipeline.files import to_json
from polilean_cli.privacy import Scope
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count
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
