# Model-labelled.
title: Add a PDF download for invoices
language: Ruby
verdict: request_changes
expected:
- path: app/controllers/invoices_controller.rb
  line: 9
  end_line: 9
  category: security
  context: diff
  author: model
  text: The lookup is not scoped to the current user, so anyone signed in can download anyone's invoice.
