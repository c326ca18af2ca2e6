"""Tree search guided by a policy and value network."""
