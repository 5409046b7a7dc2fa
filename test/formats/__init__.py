"""Compares Sluice with Keras and LiteRT on small random models: see docs/internals/differential.md."""
