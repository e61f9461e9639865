"""The jobs that answer people's comments, and the jobs that follow from an answer.

An answer does not wait for a running review, so it must not change the pull request's stored state. To withdraw a
finding, it enqueues a job that runs in order with the reviews.
"""
