"""Compiles matmul, attention and convolution with Triton and IREE. Neither needs a GPU.

`peers.with_triton`, `peers.flash` and `peers.with_iree` each turn a problem from `peers.problems`
into a `peers.kernel.PeerProgram`, whose kernels `ck-run` can launch.
"""
