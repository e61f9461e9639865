# Model-labelled.
title: Lock an account for 15 minutes after five failures
language: Python
tags:
- other-file
verdict: request_changes
expected:
- path: auth/login.py
  line: 12
  end_line: 12
  category: security
  context: repo
  author: model
  text: lock takes milliseconds, so the account is locked for 0.9 seconds rather than 15 minutes.
