"""Unity builds, through either generation of ML-Agents."""
