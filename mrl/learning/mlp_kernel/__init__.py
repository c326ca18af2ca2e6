"""Small perceptrons that act and learn in kernels, without a call to TensorFlow."""
