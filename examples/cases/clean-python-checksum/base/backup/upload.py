class Corrupted(Exception):
    pass


def upload(bucket, name, data):
    """Single-part and unencrypted, so the store's ETag is the MD5 of the content."""
    bucket.put(name, data)
