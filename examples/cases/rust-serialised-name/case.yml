# Model-labelled.
title: Give the bookmark fields clearer names
language: Rust
tags:
- regression
- other-file
verdict: request_changes
expected:
- path: src/bookmark.rs
  line: 6
  end_line: 6
  category: correctness
  context: repo
  author: model
  text: Saved bookmarks have the key pos. They used to load, and now fail to parse, so the shelf comes back empty.
