def ratings_for(product):
    """Never empty: a product that nobody has rated gets one neutral rating."""
    return [review.stars for review in product.reviews] or [3]
