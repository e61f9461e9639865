# Model-labelled.
title: Let clients choose the sort column
language: Python
verdict: request_changes
expected:
- path: shop/orders.py
  line: 9
  end_line: 11
  category: security
  context: diff
  author: model
  text: 'The sort parameter goes into the SQL text unchecked: SQL injection.'
