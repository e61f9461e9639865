"""Decides what is read, and why a person must look."""
