"""Wires the parts together, and runs the service's processes."""
