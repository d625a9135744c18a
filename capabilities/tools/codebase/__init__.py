"""What code_navigator.py and notebook.py know about the project in the working folder.

Listing:    project_files, gitignore
Outlining:  outline (the records), outline_python, outline_patterns, import_patterns, source
Indexing:   index, cache, terms, links
Answering:  find (with question, rank and definitions), describe, callers, excerpts, report, brevity
Notes:      notes
"""
