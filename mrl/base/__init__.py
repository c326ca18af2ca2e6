"""The utilities that all of mrl uses: errors, settings, seeds, registries and protocols."""
