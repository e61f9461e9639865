from reviews.ratings import ratings_for


def card(product):
    ratings = ratings_for(product)
    return {"name": product.name, "best": max(ratings)}
