"""The sources' graph, thinned so that Gephi can lay it out."""

from pathlib import Path

import pyarrow as pa
from scipy import sparse

from polilean_cli.model.similarity import nearest
from polilean_cli.report.page import write_graph
from polilean_cli.stages.build.artifacts import load_matrix
from polilean_cli.stages.context import StageContext

_NEIGHBORS = 10
_ROWS_AT_ONCE = 500


def export_graph(context: StageContext, sources: pa.Table, file: Path) -> None:
    S = load_matrix(context, "S")
    starts = range(0, S.shape[0], _ROWS_AT_ONCE)
    kept = sparse.vstack([nearest(S[first : first + _ROWS_AT_ONCE], _NEIGHBORS, first) for first in starts], "csr")
    write_graph(sources, sparse.triu(kept.maximum(kept.T), k=1, format="csr").tocoo(), file)
