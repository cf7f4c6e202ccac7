"""Alembic, Django and Drizzle, set up as doc/coming-from.md says, leave our objects alone."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations

from support import rows, sync
from tools.cluster import ROOT

PAGE = (ROOT / "doc/coming-from.md").read_text()
ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, customer text, amount int)"
# tools/setup.sh puts it here, if npm can be had.
DRIZZLE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "stream/drizzle"


def example(start):
    [block] = re.findall(rf"^```\w+\n({re.escape(start)}.*?)```", PAGE, re.MULTILINE | re.DOTALL)
    return block


def url_of(db):
    return f"postgresql://{db.info.user}@/{db.info.dbname}?host={db.info.host}&port={db.info.port}"


def assert_follows(db):
    db.execute("INSERT INTO orders (id, customer, amount) VALUES (9, 'eve', 5000000000)")
    sync(db)
    assert rows(db, "SELECT total FROM live.revenue WHERE customer = 'eve'") == [(5000000000,)]


@pytest.mark.filterwarnings("ignore:Did not recognize type")
def test_alembic(db):
    db.execute(ORDERS)
    models = sqlalchemy.MetaData()
    sqlalchemy.Table("orders", models,
                     sqlalchemy.Column("id", sqlalchemy.Integer, primary_key=True),
                     sqlalchemy.Column("customer", sqlalchemy.Text),
                     sqlalchemy.Column("amount", sqlalchemy.BigInteger))
    env = {}
    exec(example("def include_name"), env)
    engine = sqlalchemy.create_engine(url_of(db), poolclass=sqlalchemy.pool.NullPool)
    with engine.begin() as connection:
        op = Operations(MigrationContext.configure(connection))
        op.execute(example("CREATE SCHEMA live"))
        op.alter_column("orders", "amount", type_=sqlalchemy.BigInteger)

        def changes(**options):
            return compare_metadata(MigrationContext.configure(connection, opts=options), models)

        assert changes() == changes(include_schemas=True, include_name=env["include_name"]) == []
        assert "live.revenue" in [change[1].fullname for change in changes(include_schemas=True)
                                  if change[0] == "remove_table"]
    assert_follows(db)


DJANGO_MODELS = """from django.db import models

class Order(models.Model):
    id = models.IntegerField(primary_key=True)
    customer = models.TextField()
    amount = models.IntegerField()

    class Meta:
        db_table = "orders"

"""
DJANGO_MIGRATION = """from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunSQL({!r})]
"""


def test_django(db, shared_cluster, tmp_path):
    def manage(*arguments):
        return subprocess.run(
            [sys.executable, "-B", "-m", "django", *arguments, "--settings=settings"], cwd=tmp_path,
            env=shared_cluster.environment(db.info.dbname), check=True, text=True,
            stdout=subprocess.PIPE).stdout

    database = {"ENGINE": "django.db.backends.postgresql", "NAME": db.info.dbname}
    (tmp_path / "settings.py").write_text(
        f"SECRET_KEY = 'x'; INSTALLED_APPS = ['shop']; DATABASES = {{'default': {database}}}")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    models = tmp_path / "shop/models.py"
    models.write_text(DJANGO_MODELS + example("class Revenue"))
    manage("makemigrations", "shop")
    (tmp_path / "shop/migrations/0002_live.py").write_text(
        DJANGO_MIGRATION.format(example("CREATE SCHEMA live")))
    models.write_text(models.read_text().replace("amount = models.Int", "amount = models.BigInt"))
    manage("makemigrations", "shop")
    manage("migrate")
    assert_follows(db)
    assert manage("shell", "--command", "from shop.models import Revenue;"
                  " print(Revenue.objects.get(customer='eve').total)").endswith("5000000000\n")


DRIZZLE_SCHEMA = """import { bigint, integer, pgTable, text } from "drizzle-orm/pg-core";
export const orders = pgTable("orders", {
    id: integer().primaryKey(), customer: text(), amount: bigint({ mode: "number" }) });
"""


@pytest.mark.skipif(not (DRIZZLE / "node_modules/drizzle-kit").exists() or not shutil.which("node"),
                    reason="drizzle-kit is not installed")
def test_drizzle(db, tmp_path):
    db.execute(ORDERS)
    db.execute(example("CREATE SCHEMA live"))
    (tmp_path / "node_modules").symlink_to(DRIZZLE / "node_modules")
    (tmp_path / "schema.ts").write_text(DRIZZLE_SCHEMA)
    (tmp_path / "drizzle.config.ts").write_text(
        f"""export default {{ dialect: "postgresql", schema: "./schema.ts",
            {example("schemaFilter")} dbCredentials: {{ url: "{url_of(db)}" }} }};""")
    subprocess.run(["node", "node_modules/drizzle-kit/bin.cjs", "push", "--force"], cwd=tmp_path,
                   check=True, stdin=subprocess.DEVNULL)
    assert_follows(db)
    db.execute("DROP SCHEMA live CASCADE")
    assert rows(db, "TABLE stream.views") == []
