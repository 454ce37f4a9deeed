"""The database comes from the environment variables that the tests set."""

import os

from psycopg.conninfo import conninfo_to_dict

_parameters = conninfo_to_dict(os.environ["TICKETS_DSN"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _parameters.pop("dbname"),
        **{name.upper(): value for name, value in _parameters.items()},
        "OPTIONS": {"server_side_binding": "TICKETS_SERVER_SIDE_BINDING" in os.environ},
        "TEST": {"TEMPLATE": os.environ.get("TICKETS_TEST_TEMPLATE")},
    }
}
INSTALLED_APPS = ["routing", "tickets"]
SECRET_KEY = "only for tests"
