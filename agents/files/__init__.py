"""File kinds, parsing and syntax checks."""
