# Model-labelled.
title: Let authors edit their own comments
language: Java
verdict: request_changes
expected:
- path: src/forum/CommentPolicy.java
  line: 12
  end_line: 12
  category: correctness
  context: file
  author: model
  text: Both ids are boxed Longs, so == compares references and authors with ids above 127 are refused.
