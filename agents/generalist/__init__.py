"""One agent with one configuration, for tasks of memory, exploration and long credit alike."""
