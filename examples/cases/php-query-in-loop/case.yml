# Model-labelled.
title: Show the customer in the order export
language: PHP
expected:
- path: src/OrderExport.php
  line: 11
  end_line: 12
  category: performance
  context: diff
  author: model
  text: One query is prepared and run for each of several hundred thousand orders, where a join would do.
