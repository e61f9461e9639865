"""What the end-to-end benchmarks share: pull requests, timed versions of the tests' fakes, and the server under test."""
