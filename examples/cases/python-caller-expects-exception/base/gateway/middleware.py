from gateway.keys import UnknownKey, find_key


def authenticate(request, db, proceed):
    try:
        find_key(db, request.key_digest)
    except UnknownKey:
        return 401, "unknown key"
    return proceed(request)
