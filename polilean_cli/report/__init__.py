"""The page and its figures, one module a section. It words and draws the findings of `analysis`, and computes none."""
