"""The learners that a model can use, one to a folder."""
