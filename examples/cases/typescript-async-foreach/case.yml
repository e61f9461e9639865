# Model-labelled.
title: Upload attachments together
language: TypeScript
verdict: request_changes
expected:
- path: src/attachments.ts
  line: 6
  end_line: 9
  category: correctness
  context: diff
  author: model
  text: forEach does not wait for the uploads, so the folder is deleted while they run and their failures go unhandled.
