"""Folders of files as Spark, Hive and pandas write them, with columns in the folders' names."""
