"""One module a command; each exposes it as `COMMANDS`."""
