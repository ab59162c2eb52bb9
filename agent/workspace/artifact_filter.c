#include "agent/workspace/artifact_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/masking/masker.h"
#include "common/os/file.h"
#include "common/util/text.h"

#define BLOCK_SIZE 65536
#define LIST_LIMIT 220

enum scan_result { CLEAN, HAS_SECRET, UNREADABLE };

static bool text_has_secret(struct masker *detector, const char *text)
{
    if (!detector)
        return false;
    struct buffer discarded = {0};
    bool found = masker_write(detector, text, strlen(text), &discarded);
    found |= masker_finish(detector, &discarded);
    buffer_free(&discarded);
    return found;
}

static enum scan_result search_contents(struct masker *detector, int fd)
{
    char block[BLOCK_SIZE];
    struct buffer discarded = {0};
    bool found = false;
    ssize_t count = 0;
    while (!found && (count = read(fd, block, sizeof(block))) > 0) {
        found = masker_write(detector, block, (size_t)count, &discarded);
        buffer_truncate(&discarded, 0);
    }
    found |= masker_finish(detector, &discarded);
    buffer_free(&discarded);
    return found ? HAS_SECRET : count < 0 ? UNREADABLE : CLEAN;
}

/* Sets errno if it returns UNREADABLE. */
static enum scan_result inspect(struct masker *detector, const char *path)
{
    struct stat status;
    if (text_has_secret(detector, path))
        return HAS_SECRET;
    if (lstat(path, &status) != 0)
        return UNREADABLE;
    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX] = "";
        if (readlink(path, target, sizeof(target) - 1) < 0)
            return UNREADABLE;
        return text_has_secret(detector, target) ? HAS_SECRET : CLEAN;
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return CLEAN; /* the bundle ignores it */
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return UNREADABLE;
    enum scan_result result =
        detector && S_ISREG(status.st_mode) ? search_contents(detector, fd) : CLEAN;
    int cause = errno;
    close(fd);
    errno = cause;
    return result;
}

void omissions_add_unreadable(struct omissions *omissions, const char *path)
{
    strings_take(&omissions->unreadable, mem_printf("%s (%s)", path, strerror(errno)));
}

void artifact_filter(struct strings *paths, const struct env *secrets, struct omissions *omissions)
{
    struct masker *detector = masker_open_detector(secrets);
    struct strings kept = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        enum scan_result result = inspect(detector, path);
        if (result == UNREADABLE)
            omissions_add_unreadable(omissions, path);
        else
            strings_add(result == HAS_SECRET ? &omissions->secret : &kept, path);
    }
    strings_free(paths);
    *paths = kept;
    masker_close(detector);
}

void artifact_filter_list(const struct strings *paths, const struct env *secrets,
                          struct buffer *out)
{
    struct masker *masker = masker_open(secrets, MASKER_PLAIN);
    size_t listed = 0;
    for (size_t room = LIST_LIMIT; listed < paths->count; listed++) {
        char *masked = mem_strdup(paths->items[listed]);
        masker_clean(masker, &masked);
        char *name = text_printable(masked);
        size_t length = text_truncated_length(name, LIST_LIMIT - strlen(", "));
        bool fits = length + strlen(", ") <= room;
        if (fits) {
            buffer_printf(out, "%s%.*s%s", listed ? ", " : "", (int)length, name,
                          name[length] ? "..." : "");
            room -= length + strlen(", ");
        }
        free(masked);
        free(name);
        if (!fits)
            break;
    }
    if (listed < paths->count)
        buffer_printf(out, " and %zu more", paths->count - listed);
    masker_close(masker);
}
