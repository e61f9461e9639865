"""The agents: one small module and one prompt for each."""
