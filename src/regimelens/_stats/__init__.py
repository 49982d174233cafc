"""Statistics on block sums: arrays in, arrays out. docs/methods.md gives the formulas."""
