# Model-labelled.
title: Check uploads against the ETag
language: Python
tags:
- clean
verdict: approve
expected: []
