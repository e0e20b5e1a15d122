"""What `ingest` keeps: the catalogue of files, their segments, de-duplication and erasure."""
