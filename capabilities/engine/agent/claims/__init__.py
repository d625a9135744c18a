"""The checks of a tiny agent's fields. Each module uses only those above it.

numerals  numbers as people and programs write them
moments   dates and times of day, likewise
values    a model's claim as quotes and a typed value
search    quotes and values in the raw file, and the evidence cut from it
wording   the numbers and names of a sentence, and whether a text bears on the goal
results   values that code worked out for the agent: by SQL, by counting matches, or in an overview
proofs    a claim as it is checked, and the proof of one value
computed  proofs by those results
checker   quoted, computed, inferred, located or dropped
findings  the checked fields and their evidence, as a digest has them
"""
