"""The stored tweets as a study sees them: its filter, accounts, sources and events, as SQL views."""
