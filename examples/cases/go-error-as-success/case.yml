# Model-labelled.
title: Skip the audit row for zero transfers
language: Go
verdict: request_changes
expected:
- path: ledger/transfer.go
  line: 18
  end_line: 19
  category: correctness
  context: diff
  author: model
  text: 'A failed audit insert returns nil: the transfer is rolled back while the caller is told that it succeeded.'
