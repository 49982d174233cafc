"""Files as people save them, turned into frames for the command line."""
