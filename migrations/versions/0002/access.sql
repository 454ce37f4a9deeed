-- Owners and grantees become role handles. Until `cleanup` creates those, the columns hold the roles' oids.
UPDATE bayes._models SET owner = coalesce((SELECT r.oid::text FROM pg_roles AS r WHERE r.oid = owner_id), '');
ALTER TABLE bayes._models DROP owner_id;
ALTER TABLE bayes._models RENAME owner TO owner_handle;

DELETE FROM bayes._grants WHERE grantee_id IS NULL OR grantee_id NOT IN (SELECT 0 UNION SELECT oid FROM pg_roles);
ALTER TABLE bayes._grants
    DROP CONSTRAINT _grants_privilege_check,
    ADD CHECK (privilege IN ('score', 'read', 'train', 'manage')),
    DROP CONSTRAINT _grants_pkey;
UPDATE bayes._grants SET grantee = grantee_id::text;
ALTER TABLE bayes._grants DROP grantee_id;
ALTER TABLE bayes._grants RENAME grantee TO grantee_handle;
ALTER TABLE bayes._grants ADD PRIMARY KEY (model_id, grantee_handle, privilege);

DROP FUNCTION bayes._role_id;
