"""The rules that keep a feature in its folder. `lint-imports` checks the layers."""

import ast
import os
import re
import shutil
import sqlite3
from contextlib import closing
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from assistant import rpc
from assistant.manifest import defined_in, shipped
from tests.homes.make import PLACEHOLDER

ROOT = Path(__file__).parents[1]
SOURCES = sorted([*ROOT.glob("assistant/**/*.py"), *ROOT.glob("gateways/**/*.py")])
FEATURES = [feature for feature in shipped() if feature.name != "builtin"]
REQUIRED = {name for feature in FEATURES for name in feature.requires}
REMOVABLE = [feature for feature in FEATURES if feature.name not in REQUIRED]
SQL = re.compile(
    r"^\s*(select\s.*\sfrom\s|(insert|replace)\s(or \w+ )?into\s|update\s\S+\sset\s"
    r"|delete\sfrom\s|with recursive\s|create\s(virtual )?table\s)",
    re.DOTALL,
)


@pytest.fixture(scope="module")
def imports():
    """Imports inside functions and under TYPE_CHECKING count too."""
    return grimp.build_graph("assistant", "gateways", cache_dir=None)


def owner_of(module):
    """A module's feature, or else its package just below `assistant`."""
    for feature in FEATURES:
        if f"{module}.".startswith(f"{feature.package}."):
            return feature.name
    return ".".join(module.split(".")[:2])


def owners_imported_by(imports, owner):
    modules = [module for module in imports.modules if owner_of(module) == owner]
    imported = {name for one in modules for name in imports.find_modules_directly_imported_by(one)}
    return {owner_of(module) for module in imported} - {owner}


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)
def test_a_manifest_requires_just_the_features_that_its_code_imports(imports, feature):
    imported = owners_imported_by(imports, feature.name) & {other.name for other in FEATURES}
    assert imported == set(feature.requires)


def test_no_packages_import_each_other_in_a_circle(imports):
    # `assistant` itself only names the Python API, for type checkers.
    owners = {owner_of(module) for module in imports.modules} - {"assistant"}
    TopologicalSorter({owner: owners_imported_by(imports, owner) for owner in owners}).prepare()


def strings_in(source):
    """Its string constants, with a placeholder for each value in an f-string."""
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(str(getattr(part, "value", "")) for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_sql_stands_only_in_stores():
    with_sql = [path.relative_to(ROOT) for path in SOURCES if any(map(SQL.match, strings_in(path)))]
    assert Path("assistant/store/journal.py") in with_sql
    strays = [
        str(path)
        for path in with_sql
        if "store" not in path.parts and path.name not in ("store.py", "tables.py")
    ]
    assert strays == []


@pytest.mark.parametrize("feature", shipped(), ids=lambda feature: feature.name)
def test_every_declared_call_has_an_answer(feature):
    for group, part in feature.methods.items():
        classes = defined_in(feature.load(part), object)
        declared = [call for name, call in rpc.declared.items() if name.startswith(f"{group}.")]
        assert declared
        for call in declared:
            assert any(call.__name__ in vars(kind) for kind in classes), call.__qualname__


@pytest.mark.slow
@pytest.mark.parametrize("feature", REMOVABLE, ids=lambda feature: feature.name)
def test_the_product_works_without_a_features_folder(yabby, model, tmp_path, monkeypatch, feature):
    copy = tmp_path / "copy"
    for package in ("assistant", "gateways", "workspace_template", "docs"):
        shutil.copytree(ROOT / package, copy / package)
    shutil.rmtree(copy / feature.folder.relative_to(ROOT))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.environ["PYTHONPATH"], str(copy)]))
    monkeypatch.chdir(copy)

    old_home = ROOT / "tests/homes/0.1.0"
    shutil.copytree(old_home, yabby.home.root, dirs_exist_ok=True)
    dump = (old_home / "state.sql").read_text().replace(PLACEHOLDER, str(yabby.user_home))
    with closing(sqlite3.connect(yabby.home.database)) as db:
        db.executescript(dump)

    listed = yabby.cli("--help").stdout
    assert not [name for name in feature.commands if re.search(rf"(?m)^    {name} ", listed)]
    yabby.start_daemon()
    assert str(copy) in yabby.home.daemon_lock.read_text()
    assert yabby.cli("run", "--session", "main", "What is my boat called?").stdout == "Done.\n"
    assert b"Noted." in model.last.raw
    assert "/status" in yabby.cli("run", "/help").stdout
    assert yabby.json("status")["daemon"]
    assert not [item for item in yabby.json("inbox") if "stopped:" in item["text"]]
