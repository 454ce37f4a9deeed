-- Stores the engine and loads it. The installer replaces the names between @ signs.
--
-- Functions named _engine_* call the engine's package `api`. They run no SQL, because plpy.execute
-- fails in parallel workers and consumes transaction ids. Only definer functions may call them.

-- Returns what the server's Python lacks, or NULL. NumPy must start no threads in a backend.
CREATE OR REPLACE FUNCTION bayes._engine_find_missing_requirement() RETURNS text
LANGUAGE plpython3u AS $$
import os, sys
python = "the server's Python (%d.%d, in %s)" % (*sys.version_info[:2], sys.prefix)
if sys.version_info < (3, 9):
    return "Python 3.9 or later, and %s is older" % python
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
try:
    import numpy
except Exception as error:
    return "NumPy, and %s cannot import it: %s" % (python, str(error).strip().partition("\n")[0])
if [int(number) for number in numpy.__version__.split(".")[:2]] < [1, 21]:
    return "NumPy 1.21 or later, and %s has %s" % (python, numpy.__version__)
$$;

CREATE OR REPLACE FUNCTION bayes._check_python() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    requirement CONSTANT pg_catalog.text := bayes._engine_find_missing_requirement();
BEGIN
    IF requirement IS NOT NULL THEN
        RAISE feature_not_supported USING MESSAGE = 'pg_bayes needs ' || requirement, HINT =
            'On the server, install python3-numpy (Debian, Ubuntu, RHEL) or conda''s numpy, '
            'for a plpython3u that is built with Python 3.9 or later.';
    END IF;
END
$$;

-- Compiles the engine's source for the server's Python. The result is `|magic number|name=module|...|`. Each
-- module is compressed and encoded separately, so that a connection decodes only those that it imports.
CREATE OR REPLACE FUNCTION bayes._engine_compile() RETURNS text
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $engine$
import base64, importlib.util, marshal, zlib
items = ["", importlib.util.MAGIC_NUMBER.hex()]
for name, text in @sources@.items():
    bytecode = zlib.compress(marshal.dumps(compile(text, name, "exec", optimize=2)), 9)
    items.append(name + "=" + base64.b64encode(bytecode).decode())
return "|".join(items) + "|"
$engine$;

-- Compiling takes longer than all the rest of a connection's first call, so the result is stored.
CREATE OR REPLACE FUNCTION bayes._store_engine_bytecode() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._check_python();
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION bayes._get_engine_bytecode() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS %L',
        format('SELECT %L', bayes._engine_compile()));
END
$$;

SELECT bayes._store_engine_bytecode();

CREATE OR REPLACE FUNCTION bayes.refresh_engine() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    previous_magic_number pg_catalog.text;
BEGIN
    IF current_setting('is_superuser') <> 'on' THEN
        PERFORM bayes._raise_error('42501', 'refresh_engine needs a superuser', 'Ask your database administrator.');
    END IF;
    previous_magic_number := split_part(bayes._get_engine_bytecode(), '|', 2);
    PERFORM bayes._store_engine_bytecode();
    RETURN split_part(bayes._get_engine_bytecode(), '|', 2) <> previous_magic_number;
END
$$;

COMMENT ON FUNCTION bayes.refresh_engine IS
'Checks the server''s Python and compiles the engine for it. Returns whether the stored bytecode was for another.';

-- Loads the bytecode, unless it was compiled for another Python. Returns whether the engine is loaded.
-- importlib.util has the magic number too, but importing it would slow every connection's first call.
CREATE OR REPLACE FUNCTION bayes._engine_start(bytecode text) RETURNS boolean
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
if bytecode:
    import binascii, marshal, zlib
    from _frozen_importlib_external import MAGIC_NUMBER
    items = bytecode.split("|")[1:-1]
    if items[:1] == [MAGIC_NUMBER.hex()]:
        modules, loader = dict([item.split("=", 1) for item in items[1:]]), {}
        exec(marshal.loads(zlib.decompress(binascii.a2b_base64(modules["loader"]))), loader)
        GD["@engine@"] = loader["load_engine"]("@engine@", modules)
return "@engine@" in GD
$$;

-- The bytecode is taken from its function's definition, as parsing and planning that would take much longer.
CREATE OR REPLACE FUNCTION bayes._load_engine() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN bayes._engine_start(NULL) THEN true
                WHEN bayes._engine_start(pg_get_functiondef('bayes._get_engine_bytecode'::regproc)) THEN true
                ELSE bayes._engine_start(bayes._engine_compile()) END
$$;

-- Returns the JSON of the settings, followed by the name and the value of each column that the engine reads.
CREATE OR REPLACE FUNCTION bayes._get_engine_settings(model bayes._models) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[model.settings::text, 'weight_scale', model.weight_scale::text,
                 'base_weight_scale', model.base_weight_scale::text, 'calibration', model.calibration::text]
$$;
