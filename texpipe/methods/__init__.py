"""Arrays in, arrays out. A method is one module and one line in `table`."""
