"""Everything that touches LLVM, CPython's C interface or the private parts of Numba."""
