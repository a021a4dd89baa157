"""Hot loops, compiled by numba. Arrays in, arrays out; the caller allocates."""
