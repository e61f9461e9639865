"""Formats and batches code for a model."""
