"""What every analysis of a slide shares: its options, its result, and the result's files."""
