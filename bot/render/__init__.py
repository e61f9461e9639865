"""A review, as people and other programs read it."""
