def parse_year(text):
    year = int(text)
    if year < 100:
        return 2000 + year
    return year
