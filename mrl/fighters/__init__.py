"""Between fighters and other kinds of player."""
