"""A second look at the rows of a new model, which adds trees and factors where they help."""
