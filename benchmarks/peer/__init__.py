"""diffjury beside PR-Agent. The method is in docs/benchmarks.md."""
