"""Migrations are only ever rendered as SQL: both ways of installing run the same script."""

from alembic import context

context.configure(
    dialect_name="postgresql",
    version_table="_version",
    version_table_schema="bayes",
    literal_binds=True,
    # The default style would double each percent sign.
    dialect_opts={"paramstyle": "named"},
)
context.run_migrations()
