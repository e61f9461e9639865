"""Conversations with people: who is answered, what the agent is told, and what follows from its answer.

These jobs have lanes of their own, so nobody waits for a review to be answered. They never write the pull request's
record: a withdrawal goes to its lane as a job.
"""
