"""The adapters from PettingZoo to tables (`inward`), and from tables to PettingZoo (`outward`)."""
