"""The import guard, which keeps a user's script from training or changing files while it is imported.

Afterwards it still keeps the env from writing into an experiment. It guards against accidents and is not
a sandbox.

    rules     decides which calls may go ahead, and lists those that did not
    patches   replaces common functions, so that a refused call is skipped and the script goes on
    loader    runs each import under the patches, with an audit hook for calls that bypass them
"""
