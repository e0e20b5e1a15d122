"""What several stages' declarations share."""

from polilean_cli.pipeline.context import Context
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.study.settings import Study
from polilean_cli.text import SCORES_VERSION

StageContext = Context[Study]
# What `analyze` leaves for the report to draw.
FINDINGS = "findings.msgpack"
SCORER_SETTINGS = ("sentiment", "camps.*.keywords", "camps.*.name")
SCORER_FILES = ("sentiment.examples",)
TIMME_SETTINGS = ("timme", "edges", "seed", "camps.*.name", "report.pseudonymize")
TIMME_FILES = ("labels", "timme.features", "timme.feature_ids")


def scorer_probe(_study: Study, _work: WorkFolder) -> dict[str, int]:
    """For every stage that scores tweets."""
    return {"the scorers' version": SCORES_VERSION}


def key_probe(study: Study, work: WorkFolder) -> dict[str, str]:
    """For every stage that writes pseudonyms, since another key gives other pseudonyms."""
    used = study.report.pseudonymize and work.pseudonym_key.exists()
    return {"the pseudonym key": work.pseudonym_key.read_bytes().hex()} if used else {}
