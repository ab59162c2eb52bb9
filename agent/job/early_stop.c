#include "agent/job/early_stop.h"

#include <stdlib.h>
#include <string.h>

#include "agent/job/plan.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/vec.h"

/* The job can write to its temporary directory under any user. */
#define MARKER WORKSPACE_TMP "/.ci-farm-stopped-early"

/* An `exit` does not count as a skipped command. One is appended, so the DEBUG trap always runs. */
#define TRAPS                                                                                      \
    "ci_farm_stop() { trap - DEBUG; case $BASH_COMMAND in exit | exit\\ *) ;;"                     \
    " *) : >| '%s' ;; esac; exit \"$ci_farm_status\"; }; set -E;"                                  \
    " trap '{ ci_farm_status=$?; case $- in *e*) set +ex -T; trap - ERR;"                          \
    " trap ci_farm_stop DEBUG ;; esac; } 2>/dev/null' ERR; "

char *early_stop_instrument(const char *script, const char *workspace)
{
    struct strings parts = {0};
    strings_split(&parts, path_in(workspace, MARKER).text, '\'');
    char *marker = strings_join(&parts, "'\\''");
    size_t line_length = strcspn(script, "\n");
    int head = text_starts_with(script, "#!") && script[line_length] ? (int)line_length + 1 : 0;
    char *instrumented =
        mem_printf("%.*s" TRAPS "%s\n\nexit\n", head, script, marker, script + head);
    free(marker);
    strings_free(&parts);
    return instrumented;
}

bool early_stop_happened(const char *workspace)
{
    return file_exists(path_in(workspace, MARKER).text);
}
