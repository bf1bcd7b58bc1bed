"""Saved models: the archive, a checked reader, and a codec for each kind of model."""
