"""Writers of files, and `Dataset.save`."""
