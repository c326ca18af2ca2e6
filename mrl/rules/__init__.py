"""Games in plain Python as `Game`s, and what random play tells about any game."""
