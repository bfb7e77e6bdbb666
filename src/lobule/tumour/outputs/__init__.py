"""What a map is saved, shown and exported as."""
