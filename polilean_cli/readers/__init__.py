"""Containers and dump formats, all giving one schema."""
