"""Looking inside the HDF files of any writer."""
