"""``ftrl serve``: a model behind HTTP, on Granian."""
