# Model-labelled.
title: Refund cancelled bookings
language: Java
tags:
- other-file
verdict: request_changes
expected:
- path: src/travel/Cancellations.java
  line: 16
  end_line: 16
  category: correctness
  context: repo
  author: model
  text: post takes the payee first, so the customer is charged again instead of refunded.
