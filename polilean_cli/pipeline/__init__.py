"""Work folder, manifests, staleness, lock and workers. Nothing here knows of tweets."""
