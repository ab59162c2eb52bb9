-- The commit that each git revision of a run resolved to: a JSON object with keys "REVISION URL".
ALTER TABLE runs ADD COLUMN git_commits TEXT;

-- What the job fetched with git: its commit, or the revision as given if no agent reported one.
-- NULL if its source was uploaded or it had none. Flakes are sought only among equal values.
ALTER TABLE samples ADD COLUMN git_revision TEXT;

CREATE TEMP TABLE git_suites AS
    SELECT run_id, suite.key AS name,
           ifnull(json_extract(suite.value, '$.git.revision'),
                  json_extract(spec, '$.git.revision')) AS revision
    FROM submissions, json_each(spec, '$.suites') suite
    WHERE instr(spec, '"git"');
CREATE INDEX temp.git_suites_by_run ON git_suites (run_id);

-- A variant's name is its suite's, followed by the values of its matrix in brackets.
UPDATE samples SET git_revision = (
    SELECT g.revision FROM git_suites g, suites u
    WHERE g.run_id = samples.run_id AND u.id = samples.suite_id
      AND (u.name = g.name OR instr(u.name, g.name || '[') = 1)
    ORDER BY length(g.name) DESC LIMIT 1)
WHERE run_id IN (SELECT run_id FROM git_suites);
DROP TABLE git_suites;

-- Removes the flakes that rest only on a comparison between different sources.
DELETE FROM flakes WHERE attempt_id IN (
    SELECT s.attempt_id FROM samples s CROSS JOIN attempts a ON a.id = s.attempt_id
    WHERE s.attempt_id IN (SELECT attempt_id FROM flakes) AND NOT a.flaky
      AND (SELECT min(peer.git_revision IS NOT s.git_revision) FROM samples peer
           WHERE peer.track_id = s.track_id AND peer.commit_id = s.commit_id
             AND peer.setup_digest = s.setup_digest AND peer.failures_digest <> s.failures_digest));

-- A baseline has the same command and variables.
DROP INDEX samples_by_branch;
CREATE INDEX samples_by_branch
    ON samples (track_id, branch, setup_digest, green, commit_order, run_id)
    WHERE branch IS NOT NULL;
