# Model-labelled.
title: Refuse reservations beyond the stock
language: Go
verdict: request_changes
expected:
- path: stock/stock.go
  line: 20
  end_line: 22
  category: correctness
  context: diff
  author: model
  text: The early return leaves the mutex locked, so every later call blocks for good.
