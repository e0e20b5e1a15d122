"""Write one page to share, with its figures and tables."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from importlib import import_module
from operator import getitem
from typing import Any

from polilean_cli.pipeline.files import file_fingerprint, read_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import FINDINGS, SCORER_FILES, StageContext, key_probe
from polilean_cli.study.settings import Study

_FILES = ("labels", "sources.fixed", *SCORER_FILES, "timme.features", "timme.feature_ids")
_FIGURES = (
    *("camps", "map", "audiences", "spectrum", "users", "activity", "volume", "polarisation", "events", "popularity"),
    *("periods", "validation", "neighbors", "flows", "domains"),
    *("by_*", "stability", "sensitivity", "timme_probabilities", "timme_relations", "timme_map"),
)
_TABLES = (
    *("camps", "audiences", "measures", "differences", "movers", "sources", "events", "hashtags", "words", "counts"),
    *("flows", "bridges", "typical", "timme_disagreements", "timme_links"),
)


def run(context: StageContext) -> None:
    from polilean_cli.analysis.findings import load_findings
    from polilean_cli.analysis.results import define_shown
    from polilean_cli.privacy import Redactor, load_pseudonyms
    from polilean_cli.stages.artifacts import Artifacts

    study, artifacts = context.study, Artifacts(context.folder)
    findings = load_findings(context.folder("analyze") / FINDINGS)
    # The redactor needs the database. It is closed before the workers start, so that they have its memory.
    with artifacts.corpus().open(context.resources) as db:
        # Matplotlib takes as long to import as the queries take to run.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(import_module, "matplotlib.figure")
            artifacts.define_scores(db, hide := load_pseudonyms(study, context.work))
            define_shown(db, study, hide, findings.sources)
            redactor = Redactor.prepare(db, study)
        from polilean_cli.report.assemble import draft_report, write_report
        from polilean_cli.report.parts import ReportInputs

        draft = draft_report(ReportInputs(study, findings, redactor, context.upstream, _input_files(context)))
    context.diagnostics.counts |= write_report(draft, findings.similar, context.out, context.resources)


def _input_files(context: StageContext) -> list[dict[str, Any]]:
    """The path, size and fingerprint of each dump, and of each file that a setting names."""
    dumps = read_json(context.folder("ingest") / "files.json")
    files = [{key: dump.get(key) for key in ("path", "size", "fingerprint", "format", "counts")} for dump in dumps]
    settings = context.study.as_written()
    for key in _FILES:
        if written := reduce(getitem, key.split("."), settings):
            path = context.study.path(str(written))
            digest = f"sha256:{file_fingerprint(path)}"
            files.append({"path": written, "size": path.stat().st_size, "fingerprint": digest, "format": key})
    return files


STAGE = Stage[Study](
    name="report",
    summary="Write one page to share, with its figures and tables.",
    run=run,
    artifacts=(
        *("index.html", "sources.gexf", "settings.yaml", "inputs.json"),
        *(f"figures/{name}.{kind}" for name in _FIGURES for kind in ("svg", "pdf", "csv")),
        *(f"tables/{name}.csv" for name in _TABLES),
    ),
    version=4,
    needs=("analyze",),
    settings=tuple(Study().as_written()),
    files=_FILES,
    probe=key_probe,
    product="index.html",
)
