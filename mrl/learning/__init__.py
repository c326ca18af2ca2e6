"""The parts that learners share: losses, target networks, normalisers and the SGD step."""
