"""Models: their cards, their files and the runtime that runs them."""
