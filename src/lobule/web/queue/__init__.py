"""The queue of analyses that run in the background."""
