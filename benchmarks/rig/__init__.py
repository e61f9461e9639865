"""What the end-to-end benchmarks share: pull requests, the tests' fakes with a clock on them, and a server to time."""
