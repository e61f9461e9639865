"""The agents, their prompts, and the code that runs them."""
