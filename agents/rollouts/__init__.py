"""What the agents that learn from episodes played in parallel have in common."""
