-- Alpha follows only the decay beyond base_weight_scale, so that existing models keep their scores.
ALTER TABLE bayes._models ADD base_weight_scale numeric NOT NULL DEFAULT 1000000000;
UPDATE bayes._models SET base_weight_scale = weight_scale;
