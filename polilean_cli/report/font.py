"""A small cut of matplotlib's font. Embedding from the whole font takes longer than drawing the figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager

_WHOLE, _CUT = "DejaVu Sans", "DejaVu Sans Latin"
# The whole font, which is the usual sans-serif, supplies any other letter.
FAMILIES = [_CUT, "sans-serif"]
_LETTERS = "".join(map(chr, range(0x20, 0x7F))) + "−←→…’"
# By their ids in the font's name table: family, style and PostScript name.
_NAMES = {1: _CUT, 2: "Regular", 6: _CUT.replace(" ", "")}


def cut_font(file: Path) -> Path:
    options = subset.Options(layout_features=[], hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    with subset.load_font(font_manager.findfont(_WHOLE), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=_LETTERS)
        subsetter.subset(font)
        for record in font["name"].names:
            record.string = _NAMES.get(record.nameID, record.string)
        font.save(file)
    return file


@contextmanager
def installed(font: Path) -> Iterator[None]:
    before = list(font_manager.fontManager.ttflist)
    font_manager.fontManager.addfont(font)
    try:
        yield
    finally:
        font_manager.fontManager.ttflist = before
