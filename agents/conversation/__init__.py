"""Answering people: what is remembered of a conversation, the agent that replies, and what it may propose."""
