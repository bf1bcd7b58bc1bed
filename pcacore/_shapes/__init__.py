"""Procrustes alignment and shape models."""
