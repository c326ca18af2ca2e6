"""Native rules, one file or folder a game."""
