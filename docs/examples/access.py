"""Two versions of a job that counts the failed requests of each page in access.txt."""


def parse(line):
    _method, page, status, _size = line.split()
    return page, int(status)


def failures(lines):
    failed = lines.map(parse).filter(lambda request: request[1] >= 400)
    return failed.groupByKey().mapValues(len)


def failures_faster(lines):
    failed = lines.map(parse).filter(lambda request: request[1] >= 500)
    return failed.mapValues(lambda _: 1).reduceByKey(lambda a, b: a + b)
