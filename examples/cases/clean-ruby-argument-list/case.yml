# Model-labelled.
title: Make thumbnails of uploads
language: Ruby
tags:
- clean
verdict: approve
expected: []
