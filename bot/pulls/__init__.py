"""What the App does about a pull request, from a queued job to the comments that its author sees.

    review (triage, source, the pipeline in `agents`) → publish.verdict → publish.publisher

Jobs do not replay events. Each one asks GitHub for the present state and does what is still missing, so a job that
runs late, out of order or twice does no harm.
"""
