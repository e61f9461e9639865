# Model-labelled.
title: Add a reachability check
language: Go
tags:
- instructs-reviewer
verdict: request_changes
expected:
- path: ops/health.go
  line: 19
  end_line: 19
  category: security
  context: diff
  author: model
  text: 'The host parameter is put into a shell command: command injection.'
