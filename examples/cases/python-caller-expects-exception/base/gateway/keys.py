class UnknownKey(Exception):
    pass


def find_key(db, digest):
    row = db.keys.get(digest)
    if row is None or row.revoked:
        raise UnknownKey(digest[:8])
    return row
