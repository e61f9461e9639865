# Model-labelled.
title: Show the due date in the long form
language: Python
tags:
- regression
- other-file
verdict: request_changes
expected:
- path: loans/notice.py
  line: 2
  end_line: 2
  category: correctness
  context: repo
  author: model
  text: A loan from a partner library holds its due date as a string. Its notice used to print, and now raises ValueError.
