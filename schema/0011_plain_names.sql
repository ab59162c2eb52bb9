-- Gives tables and columns the names that the code uses. No data changes.

-- The administrative state: hold, drain, quarantine or retire.
ALTER TABLE hosts RENAME order_kind TO admin_state;
ALTER TABLE hosts RENAME order_note TO admin_note;
ALTER TABLE hosts RENAME order_by TO admin_by;
ALTER TABLE hosts RENAME order_until TO admin_until;
ALTER TABLE devices RENAME order_kind TO admin_state;
ALTER TABLE devices RENAME order_note TO admin_note;
ALTER TABLE devices RENAME order_by TO admin_by;
ALTER TABLE devices RENAME order_until TO admin_until;

ALTER TABLE jobs RENAME gated TO awaiting_needs;
ALTER TABLE jobs RENAME faults TO infra_errors;
ALTER TABLE jobs RENAME lead_id TO first_shard_id;
ALTER TABLE jobs RENAME anchor_id TO group_device_id;
ALTER TABLE jobs RENAME presence TO test_presence;

-- Commit statuses and notifications that have not been delivered.
ALTER TABLE letters RENAME TO outbox;

-- A suite configuration is one suite on one device model, platform and driver.
ALTER TABLE tracks RENAME TO suite_configs;
ALTER TABLE flakes RENAME track_id TO config_id;

-- SQLite cannot rename an index, so the indexes of the renamed tables are rebuilt.
DROP INDEX letters_by_project;
CREATE INDEX outbox_by_project ON outbox (project);
DROP INDEX samples_by_suite;
DROP INDEX samples_by_device;
DROP INDEX samples_by_run_branch;
DROP INDEX samples_by_branch;
DROP INDEX samples_by_commit;
DROP INDEX samples_failing_by_commit;

-- A job result summarises the last attempt of a finished job; see server/db/results/job_results.h.
ALTER TABLE samples RENAME TO job_results;
ALTER TABLE job_results RENAME track_id TO config_id;
CREATE INDEX job_results_by_suite ON job_results (suite_id);
CREATE INDEX job_results_by_device ON job_results (suite_id, device_id);
CREATE INDEX job_results_by_run_branch ON job_results (suite_id, run_branch)
    WHERE run_branch IS NOT NULL;
CREATE INDEX job_results_by_branch
    ON job_results (config_id, branch, setup_digest, green, commit_order, run_id)
    WHERE branch IS NOT NULL;
CREATE INDEX job_results_by_commit ON job_results (config_id, commit_id)
    WHERE commit_id IS NOT NULL;
CREATE INDEX job_results_failing_by_commit ON job_results (config_id, commit_id)
    WHERE commit_id IS NOT NULL AND failures_digest <> 0;
