"""Worker processes, and the children and channels that they are made of."""
