"""Keywords, cleaning and tweet scorers."""

# Raise it when the same tweet and settings would get another score. Cached scores and y are then made again.
SCORES_VERSION = 3
