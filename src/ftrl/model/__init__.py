"""A learner together with its columns, its metrics and its file."""
