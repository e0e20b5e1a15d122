"""The two camps as `init` writes them when nobody has said which is left."""

from typing import Any

from polilean_cli.errors import StudyError

UNDECIDED = "undecided"
OPPOSITE = "opposite"


def settle_sides(given: dict[str, Any], complete: bool) -> None:
    """Give the camp under `opposite` the side that the other one lacks, so that one word decides both."""
    camps = next((section for key, section in given.items() if key.lower() == "camps"), None)
    if not isinstance(camps, dict):
        return
    written = {key.lower(): key for key in camps}
    if UNDECIDED in written:
        if complete:
            raise StudyError(
                f"camps: nobody has said which audience is on the left. Change the word {UNDECIDED} to left "
                "or right, whichever its anchors are."
            )
        camps.clear()
    elif OPPOSITE in written:
        free = [side for side in ("left", "right") if side not in written]
        if len(free) != 1:
            raise StudyError(
                f"camps.{OPPOSITE} stands for the one side that is not listed. Write left or right for it."
            )
        camps[free[0]] = camps.pop(written[OPPOSITE])
