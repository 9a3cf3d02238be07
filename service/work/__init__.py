"""What is owed and what became of it: the inbox, tasks, dead letters and the journal.

SQL holds all of it. Redis only delivers. Kinds of work are plain strings here.
"""
