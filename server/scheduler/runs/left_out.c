#include "server/scheduler/runs/left_out.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/runs/expansion.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/queue/queue_index.h"

#define SENTENCE_LIMIT 20

struct omissions {
    struct map seen;
    json_t *sentences;
};

/* Takes the sentence over. */
static void add_once(struct omissions *omissions, char *sentence)
{
    if (!map_get(&omissions->seen, sentence) && omissions->seen.count < SENTENCE_LIMIT)
        json_array_append_new(omissions->sentences, json_text(sentence));
    map_put(&omissions->seen, sentence, omissions);
    free(sentence);
}

/* Adds the platforms of the suite's jobs and its dependants'. Returns whether it has expanded. */
static bool list_platforms_in_use(const struct suite_spec *suite, const struct vec *jobs,
                                  struct strings *platforms)
{
    bool expanded = false;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct job *job = jobs->items[i];
        expanded |= job->suite == suite && job->group_key;
        if (job->platform && !strings_contain(platforms, job->platform) &&
            (job->suite == suite || vec_contains(&suite->dependants, job->suite)))
            strings_add(platforms, job->platform);
    }
    return expanded;
}

static void note_too_few(struct omissions *omissions, const struct suite_spec *suite,
                         const json_t *attrs)
{
    const char *driver = json_get_text(attrs, "driver");
    add_once(omissions,
             mem_printf("'%s' has no job on %s%s%s, since no host has %" PRId64 " of them.",
                        suite->name, device_name(attrs), driver ? " with driver " : "",
                        driver ? driver : "", suite->devices));
}

/* Adds each platform that it notes to those in use. */
static void note_platforms(struct omissions *omissions, const struct suite_spec *suite,
                           const struct group *group, struct strings *in_use)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const char *platform = json_get_text(pools_member(group, i)->attrs, "platform");
        if (!platform || strings_contain(in_use, platform))
            continue;
        strings_add(in_use, platform);
        add_once(omissions,
                 mem_printf("'%s' has no job on %s, since nothing that needs it runs there.",
                            suite->name, platform));
    }
}

static void note_suite(struct omissions *omissions, struct scheduler *scheduler,
                       const struct suite_spec *suite, const struct vec *jobs)
{
    bool follows_dependants = suite->dependants.count && !expansion_serves_all(suite);
    struct strings in_use = {0};
    struct vec groups = {0};
    if ((follows_dependants || suite->devices > 1) && list_platforms_in_use(suite, jobs, &in_use))
        pools_list_groups(expansion_pool(scheduler, suite), &groups);
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = groups.items[i];
        if (!gangs_find_able(group, suite->devices))
            note_too_few(omissions, suite, pools_member(group, 0)->attrs);
        else if (follows_dependants)
            note_platforms(omissions, suite, group, &in_use);
    }
    vec_free(&groups);
    strings_free(&in_use);
}

json_t *omissions_describe(struct scheduler *scheduler, const struct run_spec *spec, const struct vec *jobs)
{
    struct omissions omissions = {.sentences = json_array()};
    for (size_t i = 0; i < spec->suite_count; i++)
        note_suite(&omissions, scheduler, &spec->suites[i], jobs);
    size_t count = omissions.seen.count;
    map_free(&omissions.seen, NULL);
    if (count > SENTENCE_LIMIT)
        json_array_append_new(omissions.sentences,
                              json_sprintf("And %zu more of the like.", count - SENTENCE_LIMIT));
    if (count)
        return omissions.sentences;
    json_decref(omissions.sentences);
    return NULL;
}
