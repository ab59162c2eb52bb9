-- The job was submitted before any device matched its suite, which therefore keeps expanding.
ALTER TABLE jobs ADD COLUMN expands_late INTEGER NOT NULL DEFAULT 0;

-- The attempt failed because its host lacks a command or a module.
ALTER TABLE attempts ADD COLUMN missing_tool INTEGER NOT NULL DEFAULT 0;

-- What a run's totals subtract, so that a test which ran in several shards counts once.
ALTER TABLE attempts ADD COLUMN repeated_passed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN repeated_failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN repeated_crashed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN repeated_skipped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN repeated_flaky INTEGER NOT NULL DEFAULT 0;
