"""The passage search behind passages.py. Each module uses only those above it.

rawfile    blocks, line numbers and byte offsets
evidence   passages, and what they cost
pages      ranges of lines, page by page
exact      phrases and patterns
terms      a query as weighted words
scan       one streaming pass over a large file
excerpt    the text in memory: a small file, or windows on a large one
units      sentences, rows, events and JSON records
outline    the headers, headings and blocks around units
rank       a score for each unit
pack       spans, cut to fit
selection  which units are shown
search     the steps from terms to selection, in order
"""
