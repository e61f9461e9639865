# Model-labelled.
title: Show the mean rating
language: Python
tags:
- clean
- other-file
verdict: approve
expected: []
