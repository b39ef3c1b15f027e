"""The part of the matrix that covers each verb in a few minutes."""

from benchmarks import matrix


def main():
    matrix.main([cell for cell in matrix.CELLS if cell.quick])
