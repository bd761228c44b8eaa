"""A stand-in for the DataStream API of PyFlink, on bounded input."""
