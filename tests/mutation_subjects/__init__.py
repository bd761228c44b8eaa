"""The 19 functions on which the authors of TRANSMUT-Spark measured it, written anew in PySpark.

Each step stands on a line of its own. `catalogue.py` has the inputs and the published figures.
"""
