"""The frozen graph: a network as NumPy operations, for acting without TensorFlow."""
