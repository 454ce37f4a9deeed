import sqlalchemy as sa
from alembic import op

from pg_bayes.sqlalchemy import install, uninstall

revision = "1"
down_revision = None


def upgrade():
    install(op.get_bind())
    op.create_table(
        "tickets",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("body", sa.String(100), nullable=False),
        sa.Column("topic", sa.String),
        sa.Column("predicted_topic", sa.String),
    )
    op.execute("SELECT bayes.create_model('topics', 'multinomial')")
    op.execute(
        "SELECT bayes.attach('topics', 'tickets', 'body', 'topic', "
        "predict_into => 'predicted_topic')"
    )


def downgrade():
    op.execute("SELECT bayes.drop_model('topics', cascade => true)")
    op.drop_table("tickets")
    uninstall(op.get_bind())
