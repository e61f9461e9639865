# Model-labelled.
title: Report the page count with each listing
language: Python
verdict: request_changes
expected:
- path: catalog/paging.py
  line: 15
  end_line: 17
  category: correctness
  context: diff
  author: model
  text: Floor division leaves out a partly filled last page, so its items can no longer be reached.
