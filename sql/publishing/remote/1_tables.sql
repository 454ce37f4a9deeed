-- The tables of a database that has published models and no engine. The engine computes their rows.

CREATE TABLE IF NOT EXISTS bayes._published_models (
    id integer PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    -- Equal for two publications of the same training and settings.
    fingerprint text NOT NULL,
    -- The lookup tables that the model uses.
    table_ids integer[] NOT NULL,
    multilabel boolean NOT NULL,
    max_length integer NOT NULL,
    -- A token's key is its text after one character that stands for its field and tokenizer. The
    -- characters start at this code point, and token_prefixes has what is shown for each.
    first_key_prefix integer NOT NULL,
    token_prefixes text[] NOT NULL,
    -- A token that occurs n times counts a + b * n + c * ln(n) times. NULL means once.
    repeat_factors float8[],
    -- If it is set, the tokens of a text without a match are its runs of letters and digits, in lower case.
    special_pattern text,
    chain jsonb NOT NULL,
    field_reading jsonb
);

-- The model's rows of the engine's views `models` and `labels`.
CREATE TABLE IF NOT EXISTS bayes._published_summaries (
    model_id integer PRIMARY KEY,
    model text NOT NULL,
    published_at timestamptz NOT NULL,
    summary jsonb NOT NULL,
    labels jsonb NOT NULL
);

-- A row for each tenant, or else one named ''. The arrays have an item for each label.
CREATE TABLE IF NOT EXISTS bayes._published_scopes (
    model_id integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    id bigint NOT NULL,
    labels text[] COLLATE "C" NOT NULL,
    base_scores float8[] NOT NULL,
    -- The scores of a document with no known token.
    empty_scores float8[] NOT NULL,
    label_terms float8[] NOT NULL,
    log_priors float8[] NOT NULL,
    -- The factors on the summed terms, and on the scores before the softmax. See _evaluate_power_law.
    normalizer float8[] NOT NULL,
    inverse_temperature float8[] NOT NULL,
    -- For a multi-label model, the slope and the intercept that convert each score to log-odds.
    sigmoids float8[],
    PRIMARY KEY (name, model_id)
);

-- A token adds shared_term + weight * label_terms to each label, and `terms` to those at label_indices,
-- which are in order if they are all the labels. The token leads the key,
-- so that a list of tokens is an index condition in any plan.
CREATE TABLE IF NOT EXISTS bayes._published_weights (
    model_id integer NOT NULL,
    scope_id bigint NOT NULL,
    is_punctuation boolean NOT NULL,
    token text COLLATE "C" NOT NULL,
    weight float8 NOT NULL,
    shared_term float8 NOT NULL,
    label_indices smallint[] NOT NULL,
    terms float8[] NOT NULL,
    PRIMARY KEY (token, model_id, scope_id)
);

-- What each step makes of a character beyond ASCII. NULL, or no row, means that it is unchanged.
CREATE TABLE IF NOT EXISTS bayes._characters (
    table_id integer NOT NULL,
    character text COLLATE "C" NOT NULL,
    nfd text,
    nfkd text,
    nfkc text,
    casefolded text,
    nfkc_casefolded text,
    base_letter text,
    in_number text,
    -- Set if the character's normal form depends on those before it.
    combining_class integer,
    -- The composite that it forms with each preceding character.
    compositions jsonb,
    PRIMARY KEY (character, table_id)
);

-- The ranges of code points. A class is s (separator), i (ignored), l (letter), u (unspaced) or t (token).
CREATE TABLE IF NOT EXISTS bayes._character_classes (
    table_id integer PRIMARY KEY,
    starts integer[] NOT NULL,
    classes "char"[] NOT NULL
);

CREATE TABLE IF NOT EXISTS bayes._number_bins (
    table_id integer NOT NULL,
    start float8 NOT NULL,
    positive text[] NOT NULL,
    negative text[] NOT NULL,
    PRIMARY KEY (table_id, start)
);

DO $$
BEGIN
    IF pg_catalog.to_regtype('bayes._ranking') IS NULL THEN
        CREATE TYPE bayes._ranking AS (labels text[], probabilities float8[], scores float8[], is_decided boolean);
        CREATE TYPE bayes._document AS (scope text, tokens text[]);
        -- `scores` is NULL for a NULL document. `labels` is NULL if the document has no tenant with labels.
        CREATE TYPE bayes._document_scores AS (
            multilabel boolean, labels text[], scores float8[], known_count integer,
            inverse_temperature float8[], log_priors float8[], sigmoids float8[]);
    END IF;
END
$$;
