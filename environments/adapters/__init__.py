"""Adapters that turn outside libraries into environments. Only its adapter imports a library."""
