"""Reads a run's raw file for a reply. Each group uses only those above it.

request, intent        what is wanted and what was found; what kind of question a goal is
rawfile, ranges        blocks, line numbers and byte offsets; ranges of lines
evidence, pages        passages and what they cost; exact pages
records, logs,         what JSON, tables, logs and test runs look like
failures, shape        and the shape of an output, recognised once for all that follows
keys, fields           which keys name a record, are noise, or are asked for; the fields of a JSON record

exact, scan            phrases and patterns; one streaming pass for words over a large file
excerpt, units         the text in memory, as sentences, rows, events and records
outline, rank          what stands around units; a score for each
pack, selection        spans cut to fit; which units are shown
search, matches, find  a search by words; one by pattern; the passages for a request

database, paging       the tables of an output, and SQL over them; signs that it is one page of more
overviews/             a log, records, a build or test run, a document and a diff in a few lines
question, picking      whether a goal looks up, surveys or computes; fields that name keys
survey, answer         the replies that need tables; the steps from a request to what is found
"""
