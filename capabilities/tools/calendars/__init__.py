"""The parts of read_calendar.py, from the file to the answer.

ical         blocks and content lines              vtimezone    a zone that the file defines
events       blocks as events, grouped by UID      recurrence   RRULE, in wall-clock time
occurrences  when a series takes place             source       a file or feed, ready for questions
agenda       the list of events                    free_time    the gaps, within the `hours` asked for
"""
