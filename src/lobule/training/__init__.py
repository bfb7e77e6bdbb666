"""Making a network from labelled patches."""
