-- Validates an export before any of it is loaded. All of it runs as the caller.

CREATE OR REPLACE FUNCTION bayes._raise_invalid_export(reason text) RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT bayes._raise_error(
        '22023', pg_catalog.format('the export %s', reason),
        'Nothing was imported. Give all the lines of one bayes.export_model, as they came.')
$$;

CREATE OR REPLACE FUNCTION bayes._parse_export_line(line text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN nullif(line, '')::jsonb;
EXCEPTION WHEN data_exception OR program_limit_exceeded OR statement_too_complex THEN
    PERFORM bayes._raise_invalid_export('has a line that cannot be read as JSON: ' || SQLERRM);
END
$$;

-- Verifies the format and the checksum, and rewinds the cursor.
CREATE OR REPLACE FUNCTION bayes._check_export(lines refcursor) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    line pg_catalog.jsonb;
    stated_checksum pg_catalog.text;
    checksum pg_catalog.bytea := '';
BEGIN
    FETCH lines INTO line;
    IF line ->> 'format' IS DISTINCT FROM 'pg_bayes' THEN
        PERFORM bayes._raise_invalid_export('lacks its first line, or is not from pg_bayes');
    ELSIF (line ->> 'version' IN ('1', bayes._get_export_version()::text)) IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '22023', pg_catalog.format('the export has format version %s, and this pg_bayes reads versions 1 to %s',
                                       line -> 'version', bayes._get_export_version()),
            'If it is newer, upgrade pg_bayes in this database.');
    END IF;
    WHILE stated_checksum IS NULL LOOP
        checksum := bayes._update_checksum(checksum, line);
        FETCH lines INTO line;
        IF NOT FOUND THEN
            PERFORM bayes._raise_invalid_export('is cut off');
        END IF;
        stated_checksum := line ->> 'checksum';
    END LOOP;
    MOVE lines;
    IF FOUND OR stated_checksum <> pg_catalog.encode(checksum, 'hex') THEN
        PERFORM bayes._raise_invalid_export('has been altered, or has too few or too many lines');
    END IF;
    MOVE ABSOLUTE 0 IN lines;
END
$$;
