"""Measuring reviews against labelled changes."""
