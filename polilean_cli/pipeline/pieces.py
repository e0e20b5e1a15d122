"""Pieces of a stage's work that are kept between runs, so that only new data costs time."""

from collections.abc import Iterable
from pathlib import Path

_PARQUET_MAGIC = b"PAR1"


def is_whole(piece: Path) -> bool:
    """Whether a Parquet piece exists and has not been cut short."""
    try:
        with piece.open("rb") as stream:
            stream.seek(-len(_PARQUET_MAGIC), 2)
            return stream.tell() > 0 and stream.read() == _PARQUET_MAGIC
    except OSError:
        return False


def keep_only(pieces: Iterable[Path], folder: Path) -> None:
    """Delete every other file in the folder."""
    wanted = set(pieces)
    for file in folder.iterdir():
        if file not in wanted and file.is_file():
            file.unlink()
