"""The command line. Only this layer prints or picks an exit code."""
