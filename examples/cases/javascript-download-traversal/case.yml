# Model-labelled.
title: Serve exported reports
language: JavaScript
verdict: request_changes
expected:
- path: server/reports.js
  line: 14
  end_line: 15
  category: security
  context: diff
  author: model
  text: 'A name with ../ reads any file that the server can: path traversal.'
