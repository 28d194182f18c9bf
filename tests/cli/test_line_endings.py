"""With core.autocrlf, as git is set up on Windows."""

import pytest

from support import commit, git, kregmod, provider, small_tree, snapshot


@pytest.mark.parametrize("layout", ["runtime", "one file"])
@pytest.mark.parametrize("attributes", ["", "* text=auto\n*.cc text\n*.h text\n"])
def test_patch_and_apply_give_the_same_bytes(example, tmp_path, layout, attributes):
    origin = example if layout == "runtime" else small_tree(tmp_path / "small", provider("Abs"))
    (origin / ".gitattributes").write_text(attributes)
    commit(origin)
    for name in ("patched", "applied"):
        git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", origin, name)
    patch = kregmod(tmp_path / "patched", "diff", "--with-tests", text=False).stdout
    git(tmp_path / "patched", "apply", input=patch, text=False)
    kregmod(tmp_path / "applied", "apply", "--with-tests")
    files = snapshot(tmp_path / "applied")
    assert snapshot(tmp_path / "patched") == files
    assert files.keys() > snapshot(origin).keys()
    assert all(data.count(b"\n") == data.count(b"\r\n") for data in files.values())
