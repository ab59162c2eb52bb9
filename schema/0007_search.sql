-- The trigrams of each sample that has failures, by its attempt's id. server/store/failure_index.c
-- adds the new ones, and says what a row holds.
CREATE VIRTUAL TABLE failure_index USING fts5 (
    words, tokenize = trigram, content = '', detail = none, columnsize = 0
);

INSERT INTO failure_index (rowid, words)
SELECT s.attempt_id,
    char(1) || u.project || char(1, 2) || u.name || char(2, 3) || ifnull(s.run_branch, '')
    || char(3) || ifnull(a.reason, '') || (
        SELECT iif(total(length(text)) > 32768, char(4, 4, 4), ifnull(group_concat(text, ''), ''))
        FROM (
            SELECT message AS text FROM failures f CROSS JOIN results USING (attempt_id, test_id)
            WHERE f.attempt_id = s.attempt_id
            UNION
            SELECT detail FROM failures f CROSS JOIN results USING (attempt_id, test_id)
            WHERE f.attempt_id = s.attempt_id))
FROM samples s CROSS JOIN attempts a ON a.id = s.attempt_id CROSS JOIN suites u ON u.id = s.suite_id
WHERE EXISTS (SELECT 1 FROM failures WHERE attempt_id = s.attempt_id);
