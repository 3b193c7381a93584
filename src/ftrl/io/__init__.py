"""Reading and writing: every source becomes batches of cells or of named features."""
