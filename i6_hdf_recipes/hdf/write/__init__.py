"""Writing files: the builder, the writers and the NextGen tree."""
