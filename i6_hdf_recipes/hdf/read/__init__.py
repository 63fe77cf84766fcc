"""Reading our files and those of other writers."""
