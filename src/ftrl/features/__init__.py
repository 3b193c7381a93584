"""From a table's columns to named features, and from those to the slots of a learner."""
