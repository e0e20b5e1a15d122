"""Okabe and Ito's colours, which stay apart under every common kind of colour blindness."""

LEFT = "#0072b2"
RIGHT = "#d55e00"
BLOC = "#009e73"
EVENT = "#f9f1c7"
INK = "#1f2328"
MUTED = "#6a717a"
FAINT = "#e3e6ea"


def side_colour(score: float | None) -> str:
    return MUTED if not score else LEFT if score < 0 else RIGHT
