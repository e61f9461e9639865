"""Reads changes and files from git's commits."""
