"""The findings: numbers and tables from the scores and the corpus. Nothing here draws or words a result."""
