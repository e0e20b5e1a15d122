"""Political leaning scores for the accounts in a tweet archive."""
