"""Everything between a webhook's payload and what a pull request's author sees.

Jobs do not replay events. Each asks GitHub how things stand and makes up the difference, so one that comes late,
out of order or twice does no harm.
"""
