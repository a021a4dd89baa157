"""Readers and writers. No convention of a file or a library leaks above this layer."""
