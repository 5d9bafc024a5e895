"""Writes a function in linalg, as text. It knows nothing of PyTorch's ops."""
