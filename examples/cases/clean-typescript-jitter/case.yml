# Model-labelled.
title: Add jitter to the retry delay
language: TypeScript
tags:
- clean
verdict: approve
expected: []
