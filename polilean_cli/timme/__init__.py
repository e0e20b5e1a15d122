"""The multi-relational graph model; the only code that imports torch."""
