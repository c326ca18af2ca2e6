"""Functions, Acme actors and networks as fighters, the players that can take a seat."""
