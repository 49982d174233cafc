"""What is summed, what a regime is, the record of both, and how records are merged and stored."""
