# Model-labelled.
title: Greet the user by name
language: Go
tags:
- other-file
verdict: request_changes
expected:
- path: web/greeting.go
  line: 4
  end_line: 8
  category: correctness
  context: repo
  author: model
  text: Lookup returns nil without an error for an unknown session, so this panics for anyone signed out.
