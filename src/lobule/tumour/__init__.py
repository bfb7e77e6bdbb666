"""From a slide to a probability map and its regions."""
