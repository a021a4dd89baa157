"""Scores that are more than a weighted sum."""
