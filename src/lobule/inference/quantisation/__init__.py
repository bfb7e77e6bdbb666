"""Rewriting an ONNX network in 8-bit integers."""
