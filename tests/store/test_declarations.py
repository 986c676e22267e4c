"""Whatever is stored is declared, so that forgetting, deleting, pruning and backup reach it."""

import re
from pathlib import Path

import pytest

from assistant.home import Home
from assistant.manifest import shipped
from assistant.store.catalog import CORE_PACKAGES, declared, place_of
from assistant.store.database import Database
from assistant.store.declarations import Expires, Table, WithSession

ROOT = Path(__file__).parents[2]
SOURCES = [*ROOT.glob("assistant/**/*.py"), *ROOT.glob("gateways/**/*.py")]


@pytest.fixture
def db(tmp_path):
    database = Database(tmp_path / "state.db")
    yield database
    database.close()


def test_every_table_is_declared_once(db):
    query = "select name from sqlite_master where type = 'table' and name not like '%sqlite_%'"
    names = sorted(name for (name,) in db.run(query))
    assert sorted(table.name for table in declared(Table)) == names


@pytest.mark.parametrize("table", declared(Table), ids=lambda table: table.name)
def test_every_text_column_says_whether_it_holds_the_owners_text(db, table):
    query = "select name from pragma_table_info(?) where lower(type) not in ('integer', 'real')"
    columns = sorted(name for (name,) in db.run(query, table.name))
    lists = (table.text, table.json_fields, table.json_values, table.whole_row, table.no_text)
    assert sorted(column for names in lists for column in names) == columns


@pytest.mark.parametrize("table", declared(Table), ids=lambda table: table.name)
def test_every_table_has_a_bound_that_fits_it(db, table):
    match table.bound:
        case Expires(time=time, only=only):
            assert not db.rows(f"select 1 from {table.name} where {time} < 0 and ({only})")
        case WithSession():
            query = 'select "table", on_delete from pragma_foreign_key_list(?)'
            assert ("sessions", "CASCADE") in db.run(query, table.name).fetchall()
        case limited:
            assert limited.by


def test_every_package_with_declarations_is_gathered():
    folders = [path.parent for path in SOURCES if "\nSTORES" in path.read_text()]
    packages = [".".join(folder.relative_to(ROOT).parts) for folder in folders]
    features = [feature.package for feature in shipped() if feature.has("tables")]
    assert sorted(packages) == sorted([*CORE_PACKAGES, *features])


def test_every_file_that_the_code_puts_in_the_home_is_declared(tmp_path):
    home = Home(tmp_path)
    names = {path.name for path in vars(home).values() if path != home.root}
    for source in SOURCES:
        names.update(re.findall(r'home\.root / "([^"/]+)', source.read_text()))
    assert "transcripts" in names
    assert [name for name in names if not place_of([name])] == []
