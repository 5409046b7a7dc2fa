"""Compares Sluice with TensorFlow on random graphs. Only `reference` needs TensorFlow."""
