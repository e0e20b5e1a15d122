"""Figures and the page. It is given what may be shown, and knows nothing of the work folder."""
