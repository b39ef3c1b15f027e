"""Datasets in, text and tables out."""
