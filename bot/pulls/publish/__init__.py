"""Writes verdicts, comments and checks to a pull request, each only once."""
