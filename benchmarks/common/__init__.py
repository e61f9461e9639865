"""What the end-to-end benchmarks share: pull requests, timed fakes, and the server under test."""
