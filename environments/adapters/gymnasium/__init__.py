"""The adapters from Gymnasium to `dm_env` (`inward`), and from mrl to Gymnasium (`outward`)."""
