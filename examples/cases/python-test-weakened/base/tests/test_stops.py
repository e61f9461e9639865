from routes.stops import distinct


def test_repeats_are_removed():
    assert distinct(["quay", "mill", "quay"]) == ["quay", "mill"]
