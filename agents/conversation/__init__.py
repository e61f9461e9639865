"""The agent that answers people, its memory of a conversation, and the conventions that it proposes."""
