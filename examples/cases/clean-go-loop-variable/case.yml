# Model-labelled.
title: Check the mirrors concurrently
language: Go
tags:
- clean
- other-file
verdict: approve
expected: []
