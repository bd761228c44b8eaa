"""Calls the user's own function on an engine's real datasets, in exactly the given partitions.

There is one module for each engine with a front end, and each has
`call(job, layout, plain, engine)`. It returns the result with datasets and groups as lists.
"""
