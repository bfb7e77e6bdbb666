"""One module per command. Each has `register(app)` and imports nothing heavy at the top."""
