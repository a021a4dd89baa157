"""The genetics: matching, summing, models, fitting and metrics."""
