# Model-labelled.
title: Look codes up in a set
language: Ruby
tags:
- clean
verdict: approve
expected: []
