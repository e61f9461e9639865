# Model-labelled.
title: Apply store credit at checkout
language: Rust
verdict: request_changes
expected:
- path: src/checkout.rs
  line: 8
  end_line: 8
  category: correctness
  context: diff
  author: model
  text: 'Credit above the total underflows: a panic in debug builds and an enormous charge in release builds.'
