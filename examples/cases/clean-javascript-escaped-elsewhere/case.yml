# Model-labelled.
title: Show the author of each note in bold
language: JavaScript
tags:
- clean
- other-file
verdict: approve
expected: []
