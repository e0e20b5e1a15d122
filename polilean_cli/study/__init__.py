"""The study file: its settings and how they are read."""
