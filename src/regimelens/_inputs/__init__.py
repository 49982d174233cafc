"""What the caller gave, made regular."""
