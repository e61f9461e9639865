"""From a stored delivery to a finished job.

    receiver → inbox → (fairness) → DBOS's queue → worker → bot.pulls

Nothing is imported here: `bot.tasks` must stay light enough for the command line.
"""
