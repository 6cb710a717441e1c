"""Sparse regression on polynomial terms.

A `term_values` matrix has a row for each term, with the constant first, and a column for each training row.
With sample weights, each column and each entry of `y` is multiplied by the square root of its row's weight.
"""
