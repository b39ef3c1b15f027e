"""The store's layout, keys and commits. storage/README.md describes the format."""
