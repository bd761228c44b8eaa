from pyspark.sql import functions as F


def is_paid():
    return F.col("status") == "paid"
