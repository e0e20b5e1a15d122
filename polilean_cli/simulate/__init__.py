"""A made-up election archive."""
