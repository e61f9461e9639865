"""Lock files as npm writes them."""

import json


def npm_entry(name, version, host="registry.npmjs.org"):
    url = f"https://{host}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    return {"version": version, "resolved": url, "integrity": f"sha512-{name}{version}"}


def npm_lock(host="registry.npmjs.org", **packages):
    """Each package is a version, or a whole entry."""
    entries = {
        f"node_modules/{name}": npm_entry(name, each, host) if isinstance(each, str) else each
        for name, each in packages.items()
    }
    return json.dumps({"lockfileVersion": 3, "packages": {"": {"name": "shop"}, **entries}}, indent=2) + "\n"
