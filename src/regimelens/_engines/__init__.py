"""Every branch on the kind of frame or database."""
