# Model-labelled.
title: Say which settings file failed
language: Go
tags:
- clean
verdict: approve
expected: []
