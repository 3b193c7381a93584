"""Learning and predicting a few dicts: the kernels of the batch path, in buffers made once."""
