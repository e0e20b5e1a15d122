"""Proposals for a study file, from the archive alone: event windows and anchors. They leave no artifacts."""
