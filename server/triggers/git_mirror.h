/* Brings a project's mirror up to date, and reads the job file at one commit. */
#pragma once

#include "server/triggers/automation.h"

enum mirror_finding {
    MIRROR_FOUND,
    MIRROR_NO_FILE,
    MIRROR_BAD_FILE,  /* a link, a folder, or too large */
    MIRROR_NO_COMMIT, /* not yet, or no longer */
    MIRROR_FAILED,
};

/* Valid during the callback alone. */
struct mirror_result {
    enum mirror_finding finding;
    const char *commit;        /* NULL if none was asked for and the ref was not found */
    bool is_head;              /* the ref is at that commit now */
    const struct buffer *file; /* if it was found */
    const char *cause;         /* if it was not */
    const char *path;          /* of the file in the commit */
};

typedef void mirror_done(const struct mirror_result *result, void *context);

/*
 * One at a time for each project. A NULL commit stands for the ref's head. Calls done once, later,
 * unless it is cancelled first.
 */
struct mirror_read *mirror_read(struct automation *automation, const struct registered_project *project,
                                const char *ref, const char *commit, mirror_done *done,
                                void *context);
/* NULL is ignored. */
void mirror_cancel(struct mirror_read *read);
