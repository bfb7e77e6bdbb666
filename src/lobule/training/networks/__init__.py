"""The networks. Each takes NCHW tiles from 0 to 1 and returns logits."""
