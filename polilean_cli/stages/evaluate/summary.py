"""The evaluation as it is printed: Markdown that pastes into a paper's draft."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from polilean_cli.evaluation.table import Row, rank_markdown, side_markdown
from polilean_cli.stages.context import StageContext

_KEY = (
    "Anchors are left out of every figure. A row covers the n labelled accounts that both its method and the study "
    'score, and "study" is the study\'s own figure on those same accounts. P is precision and R recall. The rows '
    '"Ours" solve Eq. 10 without the refinements.'
)


def summary(context: StageContext, groups: Mapping[str, Sequence[Row]], left_out: Mapping[str, list[str]]) -> str:
    blocks = [block for group, rows in groups.items() for block in _group(context, group, rows)]
    notes = [_KEY, *context.notes]
    if absent := context.counts["not_in_the_archive"]:
        listed = context.counts["accounts_in_labels_file"]
        notes.append(f"{absent:,} of the {listed:,} accounts in the labels file are not in the archive.")
    notes += [f"Left out: {'; '.join(names)}. {reason[0].upper()}{reason[1:]}." for reason, names in left_out.items()]
    bullets = "\n".join(textwrap.fill(note, 116, initial_indent="- ", subsequent_indent="  ") for note in notes)
    return "\n\n".join([*blocks, "## Notes", bullets]) + "\n"


def _group(context: StageContext, group: str, rows: Sequence[Row]) -> Iterator[str]:
    yield f"## {group.capitalize()}: side"
    if sided := [row for row in rows if row.accounts]:
        yield side_markdown(sided)
    else:
        yield f"None of the {group} that the study scores has a side in the labels file. Label some to see this table."
    if unscored := context.counts[f"labelled_{group}_unscored"]:
        yield f"Labelled {group} that the study does not score: {unscored:,}. solve/{group}.csv says why."
    if neutral := context.counts[f"neutral_{group}"]:
        yield f"Labelled neutral: {neutral:,}. As in the paper, only a score of exactly 0 is right for them."
    for against in dict.fromkeys(name for row in rows for name, rank in row.ranks.items() if rank.accounts > 2):
        yield f"## {group.capitalize()}: rank against `{against}`"
        yield rank_markdown(rows, against)
