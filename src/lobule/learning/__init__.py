"""Learning from a laboratory's own diagnoses."""
