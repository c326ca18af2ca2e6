"""Fighters that follow fixed rules or search, and need no training."""
