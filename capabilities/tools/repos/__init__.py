"""What git_history.py knows about a repository.

Running git:  git (no setting may start a program), finding (which repository, and which part of it)
Guarding:     scope (the root and the secrets), revisions, dates
Answering:    commits, patches, blame, with question (what the goal asks for)
"""
