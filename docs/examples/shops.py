"""The PySpark forms of takings.meteor and cities.meteor."""


def takings(sales):
    return (
        sales.filter(lambda s: s["eur"] > 0)
        .map(lambda s: (s["shop"], (1, s["eur"])))
        .reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
        .map(lambda kv: {"shop": kv[0], "n": kv[1][0], "eur": kv[1][1]})
    )


def cities(sales, shops):
    cents = sales.map(lambda t: (t["shop"], t["eur"] * 100))
    names = shops.map(lambda s: (int(s["id"]), s["city"]))
    return cents.join(names).map(lambda kv: {"city": kv[1][1], "total": kv[1][0]})
