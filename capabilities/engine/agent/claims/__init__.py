"""The checks of a tiny agent's fields. Each module uses only those above it.

numerals  numbers as people and programs write them
values    a model's claim as quotes and a typed value
search    quotes and values in the raw file, and the evidence cut from it
checker   quoted, inferred, located or dropped
"""
