-- A large result is written in many transactions, before the one that finishes its attempt. While
-- an attempt has a row here, readers ignore its results, its failures and the names that it added.
CREATE TABLE staged_results (
    attempt_id    INTEGER PRIMARY KEY,
    project       TEXT NOT NULL,
    suite         TEXT NOT NULL,
    first_test_id INTEGER NOT NULL  -- no name that it added has a lower id
) STRICT;
CREATE INDEX staged_results_by_suite ON staged_results (project, suite);

CREATE VIEW visible_tests AS
    SELECT id, project, suite, name FROM tests
    WHERE NOT EXISTS (SELECT 1 FROM staged_results WHERE project = tests.project
                      AND suite = tests.suite AND first_test_id <= tests.id);

-- Retention takes attempts in the order in which they finished.
CREATE INDEX attempts_to_prune ON attempts (finished_at) WHERE finished_at IS NOT NULL AND pruned = 0;

-- One row: the attempt whose passes retention is removing, or 0, and the last test that it reached.
CREATE TABLE prune_cursor (attempt_id INTEGER NOT NULL, test_id INTEGER NOT NULL) STRICT;
INSERT INTO prune_cursor
SELECT ifnull((SELECT id FROM attempts WHERE id = pruned_up_to + 1 AND pruned), 0), 0 FROM retention;
DROP TABLE retention;
