"""The data that a review takes and returns."""
