"""Fighters that follow rules or search, and learn nothing."""
