"""The code that runs inside the server. It computes, and runs no SQL.

A subpackage imports only those before it in this order, which a test enforces:
errors, arrays, storage, features, algorithms, settings, training, scoring, cache, maintenance,
evaluation, tuning, api.

Every new connection loads the modules that it uses, so slow imports (`json`, `re`, `numpy`) stay
out of the modules that a first `classify` needs.
"""
