"""What all of mrl stands on: errors, settings, seeds, names and protocols."""
