# Model-labelled.
title: Let clients choose the sort column
language: Python
tags:
- clean
verdict: approve
expected: []
