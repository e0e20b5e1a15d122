"""What some exports do to a tweet's text. Their columns are found by name, like those of any table."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.names import LISTS
from polilean_cli.readers.tabular.paths import Cells
from polilean_cli.tables.cells import each_distinct, first_of, holding, matches, only
from polilean_cli.tables.literals import parse_literal


@dataclass(frozen=True)
class Export:
    # Columns that only this export has.
    marks: str
    # Whether the text still has `&amp;`.
    escaped: bool = True
    adjust: Callable[[Cells], Cells] = lambda _: {}
    # Whether a row with a `kind` is a tweet that was only referred to.
    lists_referenced: bool = False


def decoded(texts: pa.Array, pattern: str) -> pa.Array:
    """The texts, with those that match read as string literals."""
    if not (written := matches(texts, pattern)).true_count:
        return texts
    return pc.coalesce(each_distinct(only(texts, written), lambda cell: str(parse_literal(cell)), pa.string()), texts)


def _twarc_csv(cells: Cells) -> Cells:
    return {"text": pc.replace_substring(cells["text"], r"\n", "\n")}


def _early_twarc_csv(cells: Cells) -> Cells:
    return _twarc_csv({"text": decoded(cells["text"], r'^"([^"\\]|\\.)*"$')})


def _twitwi(cells: Cells) -> Cells:
    """Take out the quoted text that twitwi splices in. Its lists mix in the quoted tweet's, so those go too."""
    own = pc.replace_substring_regex(holding(cells["text"], "«"), r"(?s)\s*« \w+: .* — https?://\S+ »", "")
    text = first_of(own, cells["text"])
    unspliced = pc.equal(text, cells["text"]).fill_null(True)
    return {"text": text, **{field: only(cells[field], unspliced) for field in LISTS}}


def _get_old_tweets(cells: Cells) -> Cells:
    return {"text": pc.replace_substring_regex(cells["text"], '(?s)^"(.*)"$', r"\1")}


_EXPORTS = (
    Export("permalink favorites geo", adjust=_get_old_tweets),
    Export("author.username referenced_tweets", adjust=_early_twarc_csv, lists_referenced=True),
    Export("author.username referenced_tweets.retweeted.id", adjust=_twarc_csv),
    Export("user_screen_name timestamp_utc", escaped=False, adjust=_twitwi),
    # DMI-TCAT
    Export("from_user_name to_user_name", escaped=False),
)
PLAIN = Export("")


def export_of(header: Collection[str]) -> Export:
    return next((export for export in _EXPORTS if set(export.marks.split()) <= set(header)), PLAIN)
