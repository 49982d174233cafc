"""What the sums show: comparisons, the monitor, the diagnosis and the gate, as typed facts."""
