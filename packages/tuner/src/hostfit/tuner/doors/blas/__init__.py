"""The door for calls of a BLAS: a library that is preloaded. `c/call.h` defines its words."""
