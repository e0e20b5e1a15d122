"""One package a stage.

A stage's `__init__` declares what it reads and imports nothing heavy, so that a run with nothing to do
stays quick. Its `run` module does the work.
"""
