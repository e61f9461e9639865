# Model-labelled.
title: Cache the dashboard summary for a minute
language: Python
verdict: request_changes
expected:
- path: portal/summary.py
  line: 6
  end_line: 8
  category: security
  context: diff
  author: model
  text: The cache key lacks the account, so one customer is served another's name and balance.
