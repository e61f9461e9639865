"""Each format is read, and each sign of tampering is seen, through a whole review. All packages are made up."""

import json
from itertools import permutations

import pytest

from agents.dependencies.versions import in_range
from bot.render.json import as_json
from bot.render.sarif import sarif
from tests.fakes.branch import Branch, reasons
from tests.fakes.locks import npm_entry, npm_lock
from tests.fakes.model import FakeModel

NPM = "https://registry.npmjs.org"
WHEEL = "https://files.pythonhosted.org/packages/ab/pad-VERSION-py3-none-any.whl"
TOML = '[[package]]\nname = "pad"\nversion = "VERSION"\n'
# Each holds one package, with VERSION and HASH to fill in.
FILES = {
    "package-lock.json": npm_lock(pad=npm_entry("pad", "VERSION") | {"integrity": "sha512-HASH"}),
    "npm-shrinkwrap.json": '{"dependencies": {"pad": {"version": "VERSION", "integrity": "sha512-HASH"}}}',
    "yarn.lock": f'pad@*:\n  version "VERSION"\n  resolved "{NPM}/pad/-/pad-VERSION.tgz"\n  integrity sha512-HASH\n',
    "berry/yarn.lock": '__metadata:\n  cacheKey: 10\n"pad@npm:*":\n  version: VERSION\n'
    '  resolution: "pad@npm:VERSION"\n  checksum: 10/HASH\n',
    "pnpm-lock.yaml": "lockfileVersion: '9.0'\nimporters:\n  .:\n    dependencies:\n"
    "      pad: {specifier: '*', version: VERSION}\n"
    "packages:\n  pad@VERSION:\n    resolution: {integrity: sha512-HASH}\n",
    "old/pnpm-lock.yaml": "lockfileVersion: 5.4\n"
    "packages:\n  /pad/VERSION:\n    resolution: {integrity: sha512-HASH}\n",
    "bun.lock": '{"packages": {\n"pad": ["pad@VERSION", "", {}, "sha512-HASH"],\n},}\n',
    "uv.lock": TOML + 'source = { registry = "https://pypi.org/simple" }\n'
    f'wheels = [{{ url = "{WHEEL}", hash = "sha256:HASH" }}]\n',
    "poetry.lock": TOML + 'files = [{file = "pad-VERSION.tar.gz", hash = "sha256:HASH"}]\n',
    "pdm.lock": TOML + 'files = [{file = "pad-VERSION.tar.gz", hash = "sha256:HASH"}]\n',
    "pylock.dev.toml": TOML.replace("package", "packages")
    + f'wheels = [{{ url = "{WHEEL}", hashes = {{ sha256 = "HASH" }} }}]\n',
    "Pipfile.lock": '{"default": {"pad": {"hashes": ["sha256:HASH"], "version": "==VERSION"}}}',
    "requirements.txt": "pad[fast]==VERSION ; os_name == 'posix' \\\n    --hash=sha256:HASH\n    # via shop\n",
    "Cargo.lock": TOML + 'source = "registry+https://github.com/rust-lang/crates.io-index"\nchecksum = "HASH"\n',
    "go.sum": "pad VERSION h1:HASH=\npad VERSION/go.mod h1:other=\n",
    "Gemfile.lock": "GEM\n  remote: https://rubygems.org/\n  specs:\n    pad (VERSION)\n\n"
    "CHECKSUMS\n  pad (VERSION) sha256=HASH\n",
    "composer.lock": '{"packages": [{"name": "pad", "version": "VERSION", "dist": {"reference": "HASH", '
    '"url": "https://api.github.com/repos/a/pad/zipball/HASH"}, "notification-url": "https://packagist.org/"}]}',
    "packages.lock.json": '{"dependencies": {"net8.0": {"pad": {"resolved": "VERSION", "contentHash": "HASH"}}}}',
    "gradle.lockfile": "# A comment\na:pad:VERSION=compileClasspath\nempty=\n",
    "gradle/dependency-locks/runtime.lockfile": "a:pad:VERSION\n",
    "go.mod": "module shop\n\ngo 1.22\n\nrequire (\n\tpad VERSION // indirect\n)\n",
    "action.yml": "runs:\n  steps:\n    - uses: a/pad@" + "0" * 40 + " # VERSION\n",
}


def filled(path, version="1.0.0", digest="aaaa"):
    return FILES[path].replace("VERSION", version if "go." not in path else f"v{version}").replace("HASH", digest)


@pytest.fixture(scope="module")
def model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def review(model):
    model.calls.clear()

    def run(before, after):
        return Branch(model, before).review(after)

    return run


def rules(review):
    return [finding.rule for finding in review.findings]


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_clean_bump_is_listed_and_approved_with_no_model(review, model, path, saved):
    before, after = (saved(f"\n{text}") for text in (filled(path, "1.9.0"), filled(path, "1.10.0", "bbbb")))
    result = review({path: before}, {path: after})
    [package] = result.packages
    assert (package.kind, package.major) == ("raised", False) and "pad" in package.name and "1.10.0" in package.new
    assert (result.verdict.outcome, result.findings, model.calls) == ("approve", (), [])


@pytest.mark.parametrize("path", [path for path, text in FILES.items() if "HASH" in text])
def test_a_new_hash_for_the_same_version_blocks(review, path):
    result = review({path: filled(path)}, {path: filled(path, digest="bbbb")})
    assert rules(result) == ["lockfile-hash-changed"] and result.verdict.outcome == "request_changes"
    assert "bbbb" in result.findings[0].quote


@pytest.mark.parametrize("path", [path for path in FILES if path not in ("requirements.txt", "action.yml")])
@pytest.mark.parametrize("damage", ["} not a lock file\n%s", "[" * 5_000 + "\n%s"], ids=["text", "nesting"])
def test_a_damaged_file_waits_for_a_person(review, path, damage):
    result = review({path: filled(path)}, {path: damage % filled(path)})
    assert result.verdict.conclusion == "action_required" and "could not be parsed" in reasons(result)


@pytest.mark.parametrize(
    ("path", "old", "new", "rule"),
    [
        ("package-lock.json", "/pad/-/pad-", "/evil/-/evil-", "other-package"),
        ("package-lock.json", "/pad/-/", "/@evil/pad/-/", "other-package"),
        ("package-lock.json", "pad-1.0.0", "pad-0.0.1", "other-package"),
        ("package-lock.json", '"version"', '"name": "evil", "version"', "other-package"),
        ("yarn.lock", "/pad/-/pad-", "/evil/-/evil-", "other-package"),
        ("berry/yarn.lock", '"pad@npm:1', '"evil@npm:1', "other-package"),
        ("bun.lock", '["pad@', '["evil@', "other-package"),
        ("pnpm-lock.yaml", "1.0.0}\npackages:\n  pad@", "evil@1.0.0}\npackages:\n  evil@", "other-package"),
        ("uv.lock", "/pad-", "/evil-", "other-package"),
        ("composer.lock", "zipball/aaaa", "zipball/bbbb", "other-package"),
        ("package-lock.json", "sha512-aaaa", "", "hash-removed"),
        ("package-lock.json", "sha512-aaaa", "sha1-bbbb", "hash-removed"),
        ("package-lock.json", "sha512-aaaa", "sha512-aaaa sha512-bbbb", "hash-changed"),
        ("package-lock.json", "sha512-aaaa", "sha256-bbbb", "hash-changed"),
        ("uv.lock", ', hash = "sha256:aaaa"', "", "hash-removed"),
        ("requirements.txt", "--hash=sha256:aaaa", "", "hash-removed"),
        ("package-lock.json", "https:", "http:", "http"),
        ("Gemfile.lock", "https:", "http:", "http"),
        ("package-lock.json", NPM, "https://github.com/evil/x/raw/main", "source"),
        (
            "Cargo.lock",
            "registry+https://github.com/rust-lang/crates.io-index",
            "git+https://github.com/a/b#c",
            "source",
        ),
        ("Gemfile.lock", "GEM\n  remote: https://rubygems.org/", "GIT\n  remote: https://github.com/a/b", "source"),
        ("requirements.txt", "==1.0.0", " @ https://files.test/pad.zip", "source"),
        ("requirements.txt", "pad[", "--extra-index-url https://evil.test/simple\npad[", "host"),
        ("package-lock.json", NPM, "https://evil.test", "host"),
        ("package-lock.json", '"version"', '"hasInstallScript": true, "version"', "install-script"),
    ],
)
def test_tampering_blocks(review, path, old, new, rule):
    result = review({path: filled(path)}, {path: filled(path).replace(old, new, 1)})
    assert f"lockfile-{rule}" in rules(result) and result.verdict.outcome == "request_changes"


@pytest.mark.parametrize(
    ("path", "edits"),
    [
        ("package-lock.json", {"sha512-aaaa": "sha1-cccc"}),
        ("yarn.lock", {"npmjs.org": "yarnpkg.com"}),
        ("berry/yarn.lock", {"cacheKey: 10": "cacheKey: 8", "10/aaaa": "cccc"}),
        ("requirements.txt", {"--hash=sha256:bbbb": ""}),
        ("go.sum", {"other=\n": "other=\npad v0.9.0 h1:cccc=\n"}),
    ],
    ids=["better algorithm", "same registry", "new cache key", "new wheel", "no longer built"],
)
def test_what_package_managers_do_is_no_tampering(review, path, edits):
    """`edits` turn the new file into the old one."""
    before = after = filled(path).replace("--hash", "--hash=sha256:bbbb --hash")
    for new, old in edits.items():
        before = before.replace(new, old)
    assert before != after and review({path: before}, {path: after}).verdict.outcome == "approve"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (npm_entry("new", "1.0.0") | {"hasInstallScript": True}, "runs code when it is installed"),
        ({"version": "1.0.0", "resolved": "git+ssh://git@github.com/a/new.git#abcdef0"}, "github.com/a/new"),
    ],
)
def test_a_new_package_that_runs_code_or_skips_the_registry_waits_for_a_person(review, entry, words):
    result = review(
        {"package-lock.json": npm_lock(pad="1.0.0")}, {"package-lock.json": npm_lock(pad="1.0.0", new=entry)}
    )
    assert result.verdict.conclusion == "action_required" and words in reasons(result)


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("package-lock.json", '{"lockfileVersion": 1, "dependencies": {"NAME": {"version": "URL"}}}'),
        ("package-lock.json", '{"packages": {"node_modules/NAME": {"version": "URL"}}}'),
        ("bun.lock", '{"packages": {"NAME": ["NAME@URL", {}]}}'),
    ],
)
@pytest.mark.parametrize(
    ("name", "tarball", "is_its_own"),
    [
        ("pad", "pad/-/pad-1.1.0", True),
        ("@shop/pad", "@shop%2fpad/-/pad-1.1.0", True),
        ("pad", "evil/-/pad-1.1.0", False),
        ("pad", "pad/-/evil-1.1.0", False),
    ],
)
def test_an_address_in_place_of_a_version_must_be_the_packages_own(review, path, template, name, tarball, is_its_own):
    def lock(file):
        return {path: template.replace("NAME", name).replace("URL", f"{NPM}/{file}.tgz")}

    result = review(lock(f"{name}/-/pad-1.0.0"), lock(tarball))
    if is_its_own:
        assert result.verdict.outcome == "approve" and "1.1.0" in result.packages[0].new
    else:
        assert rules(result) == ["lockfile-other-package"]


REGISTRY = {".npmrc": "registry=https://npm.test\n"}
GIT = "https://github.com/a/pad.git"
IN_POETRY = TOML.replace("VERSION", "1.1.0") + f'[package.source]\ntype = "git"\nurl = "{GIT}"\n'


def pad_from(address):
    return npm_lock(pad={"version": "1.0.0", "resolved": f"{address}#abcdef0"})


@pytest.mark.parametrize(
    ("path", "after", "manifest", "line"),
    [
        ("poetry.lock", IN_POETRY, "pyproject.toml", f'a = ["pad @ git+{GIT}@main"]'),
        ("poetry.lock", IN_POETRY, "pyproject.toml", f'pad = {{ git = "{GIT}", branch = "main" }}'),
        ("package-lock.json", pad_from("git+ssh://git@github.com/a/pad.git"), "package.json", '{"pad": "a/pad#v2"}'),
        ("package-lock.json", pad_from(f"git+{GIT}"), "package.json", '{"pad": "github:a/pad"}'),
        (
            "package-lock.json",
            pad_from("git+ssh://git@g.test/pad"),
            "package.json",
            '{"pad": "git+ssh://git@g.test/pad"}',
        ),
        ("package-lock.json", npm_lock(host="npm.test", pad="1.1.0"), ".npmrc", "registry=https://npm.test"),
    ],
    ids=range(6),
)
def test_a_move_waits_for_a_person_if_the_manifest_declares_it_and_else_is_one_finding(
    review, path, after, manifest, line
):
    declared = review({path: filled(path)}, {path: after, manifest: line})
    assert (declared.verdict.conclusion, declared.findings) == ("action_required", ())
    for elsewhere in ({"notes.txt": line}, {manifest: line.replace("/pad", "/pad-fork").replace("npm.", "my.npm.")}):
        result = review({path: filled(path)}, {path: after} | elsewhere)
        assert (result.verdict.outcome, len(result.findings)) == ("request_changes", 1)


@pytest.mark.parametrize("after", [f"pad @ git+{GIT}\n", "--extra-index-url https://pip.test/simple\npad==1\n"])
def test_a_requirements_file_without_hashes_is_its_own_manifest(review, after):
    result = review({"requirements.txt": "pad==1\n"}, {"requirements.txt": after})
    assert (result.verdict.conclusion, result.findings) == ("action_required", ())


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("package-lock.json", npm_lock(pad="1.0.0"), npm_lock(pad="1.0.0", new=npm_entry("new", "1.0.0", "npm.test"))),
        ("package-lock.json", None, npm_lock(host="npm.test", new="1.0.0")),
        ("pnpm-lock.yaml", filled("pnpm-lock.yaml"), filled("pnpm-lock.yaml").replace("pad", "new")),
    ],
    ids=["new package", "new file", "no addresses"],
)
def test_a_package_from_a_registry_that_the_change_configures_waits_for_a_person(review, path, before, after):
    result = review({path: before} if before else {}, {path: after} | REGISTRY)
    assert (result.verdict.conclusion, result.findings) == ("action_required", ())
    assert "can now come from npm.test" in reasons(result)


def test_a_new_shrinkwrap_file_is_compared_with_the_lock_file_that_it_overrides(review):
    before = {"package-lock.json": npm_lock(pad="1.0.0")}
    assert review(before, {"npm-shrinkwrap.json": npm_lock(pad="1.0.0")}).verdict.outcome == "approve"
    for moved in (npm_lock(host="evil.test", pad="1.0.0"), pad_from(f"git+{GIT}")):
        assert review(before, {"npm-shrinkwrap.json": moved}).verdict.outcome == "request_changes"


INNER, BUNDLED = "box/node_modules/pad", {"version": "1.0.0", "inBundle": True}
BOX = npm_entry("box", "1.0.0") | {"bundleDependencies": ["pad"]}


@pytest.mark.parametrize(
    ("after", "conclusion"),
    [
        ({"box": "1.0.0", "pad": BUNDLED}, "failure"),
        ({"box": "1.0.0", INNER: BUNDLED}, "failure"),
        ({"box": BOX, INNER: BUNDLED}, "action_required"),
        ({"box": BOX, INNER: BUNDLED, "pad": "1.0.0"}, "success"),
    ],
    ids=["in no package", "in no bundle", "in place of the hashed copy", "beside the hashed copy"],
)
def test_a_bundled_mark_does_not_hide_a_lost_hash(review, after, conclusion):
    before = npm_lock(box="1.0.0", pad="1.0.0")
    assert (
        review({"package-lock.json": before}, {"package-lock.json": npm_lock(**after)}).verdict.conclusion == conclusion
    )


def test_a_commit_in_both_of_npms_lists_is_one_package(review):
    url = "git+ssh://git@github.com/a/pad.git#abcdef0"
    entry = {"version": "1.0.0", "resolved": url, "integrity": "sha512-aaaa"}
    lock = {"packages": {"node_modules/pad": entry}, "dependencies": {"pad": {"version": "github:a/pad#abcdef0"}}}
    assert [each.new for each in review({}, {"package-lock.json": json.dumps(lock)}).packages] == ["1.0.0 abcdef0"]


@pytest.mark.parametrize("target", ["fork v1.0.0", "../pad"])
def test_a_replaced_go_module_waits_for_a_person(review, target):
    result = review({"go.mod": filled("go.mod")}, {"go.mod": filled("go.mod") + f"replace pad => {target}\n"})
    assert result.verdict.conclusion == "action_required" and "look at go.mod: pad" in reasons(result)


def test_a_scope_with_its_own_registry_is_private(model):
    lock, npmrc = (
        filled("pnpm-lock.yaml").replace("  pad@1.0.0", "  '@acme/pad@VERSION'"),
        "@acme:registry=https://npm.test",
    )
    before = {"pnpm-lock.yaml": lock.replace("VERSION", "1.0.0"), ".npmrc": npmrc}
    result = Branch(model, before).review({"pnpm-lock.yaml": lock.replace("VERSION", "1.0.1")})
    assert "not checked for @acme/pad" in str(result.notes[0])


@pytest.mark.parametrize(
    ("lock", "manifest", "line"),
    [
        ("package-lock.json", "package.json", '    "pad": "^%s",'),
        ("uv.lock", "pyproject.toml", '    "pad[fast]>=%s,<2",'),
        ("poetry.lock", "pyproject.toml", 'pad = "^%s"'),
        ("Cargo.lock", "Cargo.toml", 'pad = { version = "%s", features = ["fast"] }'),
        ("Gemfile.lock", "Gemfile", "gem 'pad', '~> %s'"),
        ("packages.lock.json", "Shop.csproj", '<PackageReference Include="pad" Version="%s" />'),
        ("gradle.lockfile", "build.gradle.kts", '    implementation("a:pad:%s")'),
    ],
)
@pytest.mark.parametrize(("new", "is_read"), [("1.1.0", False), ("1.2.0", True), ('1.1.0", run("x', True)])
def test_a_manifest_is_read_unless_it_only_follows_the_lock_file(review, lock, manifest, line, new, is_read):
    before = {lock: filled(lock), manifest: line % "1.0.0" + "\n"}
    result = review(before, {lock: filled(lock, "1.1.0", "bbbb"), manifest: line % new + "\n"})
    assert (manifest in result.coverage.reviewed) == is_read


@pytest.mark.parametrize("line", ["-r other.txt", "trim>=1", "# coding: utf-7", "trim==1 ; a --no-binary x"])
def test_a_requirements_file_is_read_if_more_than_pins_change(review, line):
    result = review({"requirements.txt": "pad==1\n"}, {"requirements.txt": f"pad==2\n{line}\n"})
    assert result.coverage.reviewed == ("requirements.txt",)


def test_findings_and_packages_are_in_json_and_sarif_without_secrets(review):
    token = "ghp_" + "x8Kq2LmZ7vB4nR9tYw3HcJ6dF1gS5aPe0UoI"
    moved = {"version": "2.0.0", "resolved": f"git+https://{token}@github.com/a/pad.git#abcdef0"}
    result = review({"package-lock.json": npm_lock(pad="1.0.0")}, {"package-lock.json": npm_lock(pad=moved)})
    assert "pad@2.0.0" in [finding["package"] for finding in as_json(result)["findings"]]
    assert as_json(result)["dependencies"][0]["major"]
    assert "lockfile-source" in [each["ruleId"] for each in sarif(result)["runs"][0]["results"]]
    assert token not in json.dumps([as_json(result), sarif(result)])


@pytest.mark.parametrize(
    ("ecosystem", "version", "affected", "expected"),
    [
        ("npm", "1.10.0", ">= 1.2.0, < 1.9.0", False),
        ("npm", "2.0.0-rc.1", "< 2.0.0", True),
        ("pip", "1.0.post1", "<= 1.0", False),
        ("go", "v0.0.0-20200101000000-abcdef123456", ">= 0, < 0.1.0", True),
        ("go", "v2.0.0+incompatible", "= 2.0.0", True),
        ("maven", "5.3.1.RELEASE", ">= 5.3.0, < 5.3.18", True),
        ("rubygems", "7.0.4.1", "< 7.0.4.2", True),
        ("nuget", "4.3.0.1", "= 4.3.0", False),
        ("rust", "0.9.1", "< 0.10.0", True),
        ("composer", "v6.4.1", "< 6.4.2", True),
        ("composer", "dev-main", "< 6.4.2", None),
        ("actions", "v4", ">= 4.0.0, < 4.1.3", False),
        ("actions", "v3", "< 4.1.3", True),
    ],
)
def test_ranges_follow_each_ecosystems_order(ecosystem, version, affected, expected):
    assert in_range(version, affected, ecosystem) is expected


@pytest.mark.parametrize("path", [path for path in FILES if not path.endswith("action.yml")])
def test_an_ordinary_new_file_is_approved(review, path):
    assert review({}, {path: filled(path)}).verdict.outcome == "approve"


@pytest.mark.parametrize(
    ("lock", "conclusion"),
    [
        (npm_lock(pad=npm_entry("pad", "1.0.0") | {"hasInstallScript": True}), "success"),
        (pad_from(f"git+{GIT}"), "action_required"),
        (pad_from("https://files.test/pad.tar.gz"), "action_required"),
        (npm_lock(host="npm.test", pad="1.0.0"), "action_required"),
        (npm_lock(pad="1.0.0").replace("https:", "http:"), "failure"),
        (npm_lock(pad=npm_entry("other", "1.0.0")), "failure"),
    ],
    ids=["install script", "git", "url", "host", "http", "other package"],
)
def test_a_new_file_s_sources_are_checked(review, lock, conclusion):
    assert review({}, {"app/package-lock.json": lock}).verdict.conclusion == conclusion


def test_a_new_file_may_use_the_sources_that_the_default_branch_names(review):
    lock = npm_lock(host="npm.test", trim="1.0.0", pad={"version": "1.0.0", "resolved": f"git+{GIT}#abcdef0"})
    before = REGISTRY | {"package.json": '{"dependencies": {"pad": "a/pad"}}'}
    assert review(before, {"package-lock.json": lock}).verdict.outcome == "approve"
    assert review(before | {"yarn.lock": filled("yarn.lock")}, {"package-lock.json": lock}).verdict.outcome == "hold"


KINDS = [
    ["package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"],
    ["uv.lock", "poetry.lock", "Pipfile.lock", "pylock.dev.toml"],
]


@pytest.mark.parametrize(("old", "new"), [pair for kinds in KINDS for pair in permutations(kinds, 2)])
def test_a_move_to_another_package_manager_is_approved(review, old, new):
    assert review({old: filled(old)}, {old: None, new: filled(new)}).verdict.outcome == "approve"


@pytest.mark.parametrize(
    ("old", "after", "conclusion"),
    [
        ("yarn.lock", {"package-lock.json": filled("package-lock.json", digest="bbbb")}, "failure"),
        ("Pipfile.lock", {"uv.lock": filled("uv.lock", digest="bbbb")}, "failure"),
        ("yarn.lock", {"package-lock.json": pad_from(f"git+{GIT}")}, "failure"),
        ("yarn.lock", {"package-lock.json": filled("package-lock.json").replace(NPM, "https://npm.test")}, "failure"),
        (
            "pnpm-lock.yaml",
            {"package-lock.json": filled("package-lock.json").replace(NPM, "https://npm.test")},
            "action_required",
        ),
        ("yarn.lock", {"package-lock.json": npm_lock(pad={"version": "1.0.0"})}, "action_required"),
    ],
    ids=["hash", "unnamed hash", "git", "host", "first host", "no hash"],
)
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_new_file_is_compared_with_the_one_that_it_takes_over_from(review, old, after, conclusion, is_deleted):
    assert review({old: filled(old)}, after | ({old: None} if is_deleted else {})).verdict.conclusion == conclusion


@pytest.mark.parametrize(
    ("beside", "outcome"),
    [
        ({"package-lock.json": npm_lock()}, "hold"),
        ({"Cargo.lock": filled("Cargo.lock")}, "hold"),
        ({"notes.txt": None}, "hold"),
        ({"package.json": None}, "approve"),
    ],
)
def test_only_its_manifest_or_a_real_successor_excuses_a_deletion(review, beside, outcome):
    before = {"yarn.lock": filled("yarn.lock"), "package.json": "{}\n", "notes.txt": "Notes\n"}
    assert review(before, {"yarn.lock": None} | beside).verdict.outcome == outcome
