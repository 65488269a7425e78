"""The overview of a results folder.

`listing` names its experiments, `summary` reads one, `news` compares that with the last visit, and `survey`
keeps all the summaries current.
"""
