"""Arrays, atomic files, paths, tags and hashing. Nothing here knows about speech or HDF."""
