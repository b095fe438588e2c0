"""Results on disk: their tables, and the folders that hold them."""
