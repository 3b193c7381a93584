"""Forecasts of series over time, each made from the labels that were known a horizon before."""
