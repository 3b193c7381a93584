"""From a source to batches for a model: matching columns, reading late values, indexing."""
