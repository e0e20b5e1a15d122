"""Tweets in named columns: those of a table, or the paths into JSON records of no API's format."""
