import pytest
from support import ROOT, SHARED, needs_shared, polilean, read_csv

from polilean_cli.study.load import load_study


@pytest.mark.parametrize("file", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda file: file.stem)
def test_each_study_loads_and_its_data_is_described(file):
    [folder] = load_study(file).inputs
    assert f"`{folder.removeprefix('../')}/`" in (ROOT / "data" / "README.md").read_text()


def test_the_2012_study_is_the_papers():
    study = load_study(ROOT / "configs" / "us-2012.yaml")
    spans = [study.window(event.start, event.end) for event in study.events]
    assert [(stop - start).days for start, stop in spans] == [4, 3, 2, 5, 5, 5, 2, 2, 3, 4, 3, 3]
    assert (study.sentiment.scorer, study.sources.within, study.model.refine) == ("ternary", "events", ())


@needs_shared
def test_the_congress_study_puts_the_parties_on_their_sides(finished, tmp_path):
    _, work = finished("congress-2020", "ingest")
    inputs = f"inputs=['{work / 'ingest' / 'tweets'}']"
    polilean("solve", "-c", ROOT / "configs" / "congress.yaml", "-w", tmp_path, "--set", inputs)
    sides = {row["handle"].lower(): row["side"] for row in read_csv(SHARED / "congress-2020" / "labels.csv")}
    scored = [row for row in read_csv(tmp_path / "solve" / "sources.csv") if row["score"]]
    pairs = [(sides.get(row["handle"].lower()), float(row["score"])) for row in scored]
    right = [(side == "right") == (score > 0) for side, score in pairs if side]
    assert len(right) > 400
    assert sum(right) / len(right) >= 0.99
