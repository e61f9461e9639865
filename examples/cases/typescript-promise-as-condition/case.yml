# Model-labelled.
title: Let editors delete projects
language: TypeScript
tags:
- other-file
verdict: request_changes
expected:
- path: src/projects.ts
  line: 6
  end_line: 6
  category: security
  context: repo
  author: model
  text: hasRole is async and not awaited; the promise is truthy, so anyone can delete any project.
