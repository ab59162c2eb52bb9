#include "agent/job/commit_file.h"

#include "agent/job/spool.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

bool commit_file_write(const char *spool, const char *commit, struct error *error)
{
    return file_replace(path_in(spool, SPOOL_COMMIT).text, commit, FILE_CACHED, error);
}

bool commit_file_read(const char *spool, char commit[COMMIT_ID_SIZE])
{
    struct buffer text = {0};
    bool found =
        file_read(path_in(spool, SPOOL_COMMIT).text, COMMIT_ID_SIZE, &text, &(struct error){0}) &&
        commit_id_is_valid(buffer_text(&text));
    if (found)
        text_copy_truncated(commit, COMMIT_ID_SIZE, text.data);
    buffer_free(&text);
    return found;
}
