"""Facts as sentences that a risk manager can repeat."""
