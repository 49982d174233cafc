"""What every package needs: errors, limits, number formats, progress, compiling and writing."""
