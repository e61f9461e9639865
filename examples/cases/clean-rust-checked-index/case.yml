# Model-labelled.
title: Add the median latency
language: Rust
tags:
- clean
verdict: approve
expected: []
