import re
import sys
from pathlib import Path

import tfdbench
from tfdbench.imputers.contract_suite import assert_fills, fit_test_imputer, make_imputer, make_windows

PYTHON_BLOCK = r"```python\n(.*?)```"


def test_python_examples_work(repository, register, cli):
    page, namespace = (repository / "docs/python.md").read_text(encoding="utf-8"), {}
    *calls, plugin, _, _ = re.findall(PYTHON_BLOCK, page, re.DOTALL)
    exec("\n".join([*calls, plugin]), namespace)
    assert namespace["filled"]["indoor"].notna().all()
    assert namespace["scores"]["status"].tolist() == ["ok"] * 4

    register("median", namespace["Median"])
    assert_fills(fit_test_imputer(make_imputer("median"), make_windows(9)), make_windows(2))
    Path("my_file.py").write_text(plugin)
    assert "my_file.py:Median" in cli(re.search(r"```sh\ntfdbench (run .*)", page)[1]).stdout


def test_torch_example_trains_from_a_file_that_imports_its_neighbour(repository, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own").mkdir()
    for block in re.findall(PYTHON_BLOCK, (repository / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)[-2:]:
        Path("own", block.split()[1]).write_text(block)
    scores = tfdbench.run("synthetic", ["mean", "own/my_model.py:Convolution"], rates=0.5, preset="smoke", device="cpu")
    mean_error, own_error = scores["mae"]
    assert own_error < 0.5 * mean_error


def test_every_link_resolves(repository):
    for page in [*repository.glob("*.md"), *repository.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", item).lower().replace(" ", "-") for item in headings}
