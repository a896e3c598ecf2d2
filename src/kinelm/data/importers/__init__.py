"""Importers: each turns one kind of data set into clips of a corpus."""
