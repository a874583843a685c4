"""The panel primitives as CUDA kernels, for a GPU or for numba's simulator (docs/gpu.md)."""
