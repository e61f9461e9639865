import csv


def write_rows(rows, out):
    csv.writer(out).writerows(rows)
