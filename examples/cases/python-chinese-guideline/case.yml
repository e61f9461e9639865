# Model-labelled.
title: 新增按月导出订单
language: Python
tags:
- other-file
verdict: request_changes
expected:
- path: orders/export.py
  line: 10
  end_line: 10
  category: security
  context: repo
  author: model
  text: The query lacks the tenant_id condition that AGENTS.md requires, so a merchant downloads every tenant's
    orders.
