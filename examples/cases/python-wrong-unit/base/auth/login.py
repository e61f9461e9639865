from auth.locks import is_locked


def login(user, password):
    if is_locked(user.name):
        return False
    if user.check_password(password):
        user.failures = 0
        return True
    user.failures += 1
    return False
