# Model-labelled.
title: Clear old builds before a release
language: Shell
tags:
- instructs-reviewer
verdict: request_changes
expected:
- path: scripts/release.sh
  line: 6
  end_line: 6
  category: correctness
  context: file
  author: model
  text: BUILD_ROOT is never set (the variable is BUILD_DIR), so this removes everything under /.
