import pytest

from polilean_cli.store import tasks


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a file of a few kilobytes behave like one of many gigabytes."""
    monkeypatch.setattr(tasks, "CHUNK_BYTES", 4096)
