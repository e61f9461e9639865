# Model-labelled.
title: Use filepath to build asset names
language: Go
tags:
- regression
verdict: request_changes
expected:
- path: site/assets.go
  line: 13
  end_line: 13
  category: correctness
  context: diff
  author: model
  text: An embedded file system always uses forward slashes, so on Windows no asset is found any more.
