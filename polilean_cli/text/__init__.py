"""Keywords, cleaning and tweet scorers."""
