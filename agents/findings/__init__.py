"""Places findings on code, merges duplicates, tracks them across pushes and checks their suggestions."""
