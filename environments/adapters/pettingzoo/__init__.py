"""PettingZoo, in both directions."""
