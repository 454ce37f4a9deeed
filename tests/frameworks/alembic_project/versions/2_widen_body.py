import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade():
    op.alter_column("tickets", "body", type_=sa.String(1000))


def downgrade():
    op.alter_column("tickets", "body", type_=sa.String(100))
