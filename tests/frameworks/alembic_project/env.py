"""Migrates with a synchronous or an asynchronous engine, as the test's attributes say."""

import asyncio

from alembic import context
from sqlalchemy.ext.asyncio import AsyncEngine

from tests.frameworks.alembic_project.models import Base


def run_migrations(connection):
    context.configure(
        connection,
        target_metadata=Base.metadata,
        include_schemas=True,
        include_name=context.config.attributes["include_name"],
    )
    with context.begin_transaction():
        context.run_migrations()


async def run_migrations_async(engine):
    async with engine.connect() as connection:
        await connection.run_sync(run_migrations)


engine = context.config.attributes["engine"]
if isinstance(engine, AsyncEngine):
    asyncio.run(run_migrations_async(engine))
else:
    with engine.connect() as connection:
        run_migrations(connection)
