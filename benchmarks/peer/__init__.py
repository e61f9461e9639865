"""diffjury beside PR-Agent. The figures are in docs/measurements.md.

Each product is installed with pip in its own environment under build/bench, PR-Agent on Python 3.12. They run one after
the other with their default settings: diffjury as `diffjury serve` on SQLite, and PR-Agent under gunicorn. Where the
system allows it, the run is in a network namespace that has only loopback.

A GitHub call takes 50 ms, as does each of git's requests, and a model call 2 s. The repository has 301 Python files. A
pull request edits a line and adds a function in each of its files. No two add the same code, so no cache of answers
helps. One file has a flaw, which the model reports to whoever shows it, and a review counts only once that is posted.

- Webhook to last write: the median of three pull requests, one at a time, after five that warm the server up.
- Wait for the model: the time during which at least one model call was open.
- GitHub API calls: REST, GraphQL and tokens, in the worst of the three runs. Git's three requests are not counted.
- Files read: those whose new function reached both the quality and the security agent, or PR-Agent's review.
- Prompt tokens: of all calls, with their tools and schemas. "Set to read all" is `max_model_tokens=200000`.
- 200 deliveries: pull requests of three files in one repository, announced ten at a time by another process. One run.
- Idle memory: the PSS of all the server's processes, ten seconds after it first answers.
- Installed size: the packages, their bytecode and their programs, without Python and pip.
- Start: the median of three.
"""
