"""Compiled code that all games share, and the means to compile and cache it."""
