"""Genetic risk scores. Every command is also a function here, with its options as keywords."""

__version__ = "0.1.0"
