-- The setting that drop_label turns off.
UPDATE bayes._models SET settings = settings || '{"has_frequencies": true}';
