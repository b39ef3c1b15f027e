"""Finding, labelling and decoding the user's files."""
