"""Read Ray's console output as a source.

`unwrap` joins wrapped lines, `scanner` groups them into records, `state` collects what the records say
about each trial, `trials` builds `Trial` objects from that, and `source` runs these stages.
"""
