"""Compiles matmul, attention and convolution with Triton and IREE. Neither needs a GPU.

`peers.with_triton` and `peers.with_iree` each turn a problem from `peers.problems` into a
`peers.kernel.PeerKernel`, which `ck-run` can launch.
"""
