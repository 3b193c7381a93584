"""Minimises a sum of losses and a regularizer over a domain, where no closed form does."""
