# Model-labelled.
title: Use try-with-resources
language: Java
tags:
- clean
verdict: approve
expected: []
