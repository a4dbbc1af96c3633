"""Run a query on a frame, in each database that `export` writes for.

DuckDB and SQLite always run. ClickHouse needs the package chdb, and Spark needs pyspark. PostgreSQL
and MySQL need pg8000 and pymysql, and a scratch server that lets root in without a password, whose
socket is in ALPHAFAIR_TEST_POSTGRES or ALPHAFAIR_TEST_MYSQL.
"""

import os
import sqlite3
from contextlib import closing
from functools import cache
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from sqlglot import exp

_PACKAGES = {"postgres": "pg8000", "mysql": "pymysql", "clickhouse": "chdb", "spark": "pyspark"}
ENGINES = ["duckdb", "sqlite", *_PACKAGES]


def require(dialect):
    """Skip the test where the database is absent."""
    if dialect in ("postgres", "mysql") and not _socket(dialect):
        pytest.skip(f"ALPHAFAIR_TEST_{dialect.upper()} names no server's socket")
    if dialect in _PACKAGES:
        pytest.importorskip(_PACKAGES[dialect])


def run(query, rows, dialect, table="scores"):
    """The query's result, on the rows and a column that numbers them."""
    require(dialect)
    rows = rows.assign(row=range(len(rows)))
    if dialect == "duckdb":
        return _duckdb().register(table, rows).sql(query).df()
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as database:
            rows.to_sql(table, database, index=False)
            return pd.read_sql(query, database)
    name = exp.to_identifier(table, quoted=True).sql(dialect)
    if dialect in ("postgres", "mysql"):
        return _on_server(query, rows, dialect, name)
    with TemporaryDirectory() as folder:
        path = f"{folder}/rows.parquet"
        cells = pa.Table.from_pandas(rows, preserve_index=False)
        pa.parquet.write_table(cells, path, coerce_timestamps="us")
        if dialect == "spark":
            _spark().read.parquet(path).createOrReplaceTempView(name)
            found = _spark().sql(query)
            return pd.DataFrame(found.collect(), columns=found.columns)
        from chdb.session import Session

        with Session() as session:
            session.query(f"CREATE TEMPORARY TABLE {name} AS SELECT * FROM file('{path}')")
            return session.query(query, "ArrowTable").to_pandas()


def _socket(dialect):
    return os.environ.get(f"ALPHAFAIR_TEST_{dialect.upper()}")


@cache
def _duckdb():
    return duckdb.connect(config={"threads": 1, "default_collation": "nocase.noaccent"})


@cache
def _spark():
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def _on_server(query, rows, dialect, name):
    """In a scratch schema, which the next call empties."""
    types = {"float32": "FLOAT(24)", "float64": "DOUBLE PRECISION", "int64": "BIGINT"}
    if dialect == "postgres":
        from pg8000.dbapi import connect

        database = connect("root", unix_sock=_socket(dialect), database="postgres")
        fresh, use, moment = "DROP SCHEMA IF EXISTS {} CASCADE", "SET search_path = {}", "TIMESTAMP"
    else:
        from pymysql import connect

        database = connect(user="root", unix_socket=_socket(dialect))
        fresh, use, moment = "DROP SCHEMA IF EXISTS {}", "USE {}", "DATETIME(3)"
    columns = [
        f"{exp.to_identifier(column, quoted=True).sql(dialect)} "
        + (moment if kind.kind == "M" else types.get(kind.name, "TEXT"))
        for column, kind in rows.dtypes.items()
    ]
    with closing(database):
        cursor = database.cursor()
        for statement in (fresh, "CREATE SCHEMA {}", use):
            cursor.execute(statement.format("alphafair_test"))
        cursor.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        cells = rows.astype(object).where(rows.notna(), None).to_numpy()
        marks = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
        cursor.execute(f"INSERT INTO {name} VALUES {marks}", cells.ravel().tolist())
        cursor.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
