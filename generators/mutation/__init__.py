"""Small faults, put into a program's plan: the operators of TRANSMUT-Spark, and some for loops."""
