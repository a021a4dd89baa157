"""One module a command: settings in, files out."""
