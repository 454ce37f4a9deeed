"""The oids of the SQL types of documents. A document that is not text arrives as JSON."""

# text and varchar.
TEXT_TYPES = (25, 1043)
# json and jsonb.
JSON_TYPES = (114, 3802)
