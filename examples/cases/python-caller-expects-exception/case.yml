# Model-labelled.
title: Return None for an unknown API key
language: Python
tags:
- other-file
verdict: request_changes
expected:
- path: gateway/keys.py
  line: 8
  end_line: 8
  category: security
  context: repo
  author: model
  text: authenticate relies on the exception and ignores the result, so every key is now accepted.
