# Model-labelled.
title: Refuse two-digit years
description: Guessing the century has misfiled old records. From this major release a two-digit year is an error,
  as announced.
language: Python
tags:
- clean
verdict: approve
expected: []
