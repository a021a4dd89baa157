"""Fitting models to a cohort."""
