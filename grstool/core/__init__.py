"""Types, errors and limits that every layer may use."""
