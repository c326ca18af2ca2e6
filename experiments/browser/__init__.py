"""`mrl play --browser`: the games of one page, and the local server that provides it."""
