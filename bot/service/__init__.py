"""Connects the parts, and runs the service's processes."""
