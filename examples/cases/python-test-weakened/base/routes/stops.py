def distinct(stops):
    seen, kept = set(), []
    for stop in stops:
        if stop not in seen:
            seen.add(stop)
            kept.append(stop)
    return kept


def itinerary(stops):
    return " > ".join(distinct(stops))
