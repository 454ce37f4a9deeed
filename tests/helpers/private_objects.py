"""Access to private objects that fails if the object was renamed or removed."""


def replace_private_function(db, signature, sql_body):
    """Replace the function `bayes.<signature>` with a STABLE SQL function that runs `sql_body`.

    A plain CREATE OR REPLACE would create an unused function if the signature did not exist.
    """
    oid = db.value("SELECT to_regprocedure(%s)::oid", f"bayes.{signature}")
    assert oid is not None, f"function bayes.{signature} does not exist"
    db.run(
        db.value(
            """SELECT format('CREATE OR REPLACE FUNCTION bayes.%%I(%%s) RETURNS %%s
                              LANGUAGE sql STABLE PARALLEL SAFE AS %%L', proname,
                             pg_get_function_arguments(oid), pg_get_function_result(oid), %s::text)
               FROM pg_proc WHERE oid = %s""",
            sql_body,
            oid,
        )
    )


def set_engine_attribute(db, path, value):
    """Set the existing attribute at the dotted `path` in the engine that `db` has loaded."""
    db.run(
        f"""DO LANGUAGE plpython3u $$
import functools
*module_names, name = {path!r}.split(".")
assert GD, "the connection has loaded no engine"
for engine in GD.values():
    module = functools.reduce(getattr, module_names, engine)
    assert hasattr(module, name), "the engine has no attribute {path}"
    setattr(module, name, {value!r})
$$"""
    )


def assert_function_source_contains(db, text):
    """Assert that a function in the schema `bayes` mentions `text`, such as a private name."""
    assert db.value(
        """SELECT bool_or(strpos(prosrc, %s) > 0) FROM pg_proc
           WHERE pronamespace = 'bayes'::regnamespace""",
        text,
    ), f"no function in the schema bayes mentions {text}"
