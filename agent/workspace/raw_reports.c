#include "agent/workspace/raw_reports.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/job/spool.h"
#include "agent/masking/masker.h"
#include "agent/workspace/artifacts.h"
#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/path.h"

#define BLOCK_SIZE 65536

enum masked_copy { COPY_FAILED, COPY_SAME, COPY_MASKED };

/* Detects UTF-16 and UTF-32, in which the masker would not recognise a secret. */
static bool is_other_encoding(const char *start, size_t length)
{
    return memchr(start, '\0', length < 4 ? length : 4) != NULL;
}

static enum masked_copy copy_masked(const char *path, const struct env *secrets, const char *copy)
{
    char block[BLOCK_SIZE];
    struct masker *masker = masker_open(secrets, MASKER_XML);
    struct buffer clean = {0};
    int in = open(path, O_RDONLY | O_CLOEXEC);
    int out = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = in >= 0 && out >= 0;
    bool masked = false;
    for (ssize_t count = 1, total = 0; ok && count; total += count) {
        count = read(in, block, sizeof(block));
        ok = count >= 0 && (total || !is_other_encoding(block, (size_t)count));
        masked |= count > 0 ? masker_write(masker, block, (size_t)count, &clean)
                            : masker_finish(masker, &clean);
        ok = ok && file_write_all(out, clean.data, clean.length);
        buffer_truncate(&clean, 0);
    }
    file_close(&in);
    file_close(&out);
    buffer_free(&clean);
    masker_close(masker);
    return !ok ? COPY_FAILED : masked ? COPY_MASKED : COPY_SAME;
}

static bool add_report(struct bundle_writer *writer, const char *path, const struct env *secrets,
                       const char *spool, struct error *error)
{
    struct path copy = path_in(spool, SPOOL_MASKED_REPORT);
    char *real = artifacts_resolve(path);
    enum masked_copy state = !real || access(real, R_OK) != 0 ? COPY_FAILED
                             : secrets ? copy_masked(real, secrets, copy.text)
                                       : COPY_SAME;
    struct masker *masker = masker_open(secrets, MASKER_PLAIN);
    char *name = mem_strdup(path);
    masker_clean(masker, &name);
    bool ok = state == COPY_FAILED ||
              bundle_add(writer, name, state == COPY_MASKED ? copy.text : real, error);
    if (secrets)
        unlink(copy.text);
    masker_close(masker);
    free(name);
    free(real);
    return ok;
}

void raw_reports_pack(const struct strings *paths, const struct env *secrets, const char *spool)
{
    struct error error;
    struct path temporary = path_in(spool, SPOOL_REPORTS ".part");
    struct bundle_writer writer = {
        open(temporary.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), BUNDLE_REPRODUCIBLE};
    bool ok = writer.out >= 0;
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = add_report(&writer, paths->items[i], secrets, spool, &error);
    if (!bundle_finish(&writer, ok, &error) ||
        rename(temporary.text, path_in(spool, SPOOL_REPORTS).text) != 0)
        unlink(temporary.text);
    file_close(&writer.out);
}
