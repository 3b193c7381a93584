"""What the decisions of each kind of learner must satisfy, worked out apart from the learner."""
