"""The executor for databases: from a plan to SQL, and over a connection to its sums."""
