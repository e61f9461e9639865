# Model-labelled.
title: Shorten the option defaults
language: JavaScript
tags:
- regression
verdict: request_changes
expected:
- path: src/player.js
  line: 3
  end_line: 3
  category: correctness
  context: diff
  author: model
  text: A volume of 0 used to mute the player, and now plays at 80.
