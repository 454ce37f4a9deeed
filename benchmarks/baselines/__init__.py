"""The classifiers that pg_bayes is compared with."""
