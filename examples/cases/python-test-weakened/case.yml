# Model-labelled.
title: Simplify removing repeated stops
language: Python
tags:
- regression
verdict: request_changes
expected:
- path: routes/stops.py
  line: 2
  end_line: 2
  category: correctness
  context: diff
  author: model
  text: Stops used to keep their order, and an itinerary now lists them in any order. The test was loosened to hide
    it.
