#include "server/scheduler/runs/left_out.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/runs/expansion.h"

#define SENTENCE_LIMIT 20

struct omissions {
    struct map seen;
    struct strings sentences;
};

/* Frees the sentence. */
static void add_once(struct omissions *omissions, char *sentence)
{
    if (!map_get(&omissions->seen, sentence) && omissions->seen.count < SENTENCE_LIMIT)
        strings_add(&omissions->sentences, sentence);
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

static void explain_too_few(struct omissions *omissions, const struct suite_spec *suite,
                            const struct attributes *attrs)
{
    const char *driver = attributes_text(attrs, "driver");
    add_once(omissions,
             mem_printf("'%s' has no job on %s%s%s, since no host has %" PRId64 " of them.",
                        suite->name, attributes_device_name(attrs), driver ? " with driver " : "",
                        driver ? driver : "", suite->devices));
}

/* Adds each platform that it mentions to in_use, so that it is mentioned only once. */
static void explain_platforms(struct omissions *omissions, const struct suite_spec *suite,
                              const struct group *group, struct strings *in_use)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const char *platform = attributes_text(&queue_index_member(group, i)->attrs, "platform");
        if (!platform || strings_contain(in_use, platform))
            continue;
        strings_add(in_use, platform);
        add_once(omissions,
                 mem_printf("'%s' has no job on %s, since nothing that needs it runs there.",
                            suite->name, platform));
    }
}

static void explain_suite(struct omissions *omissions, struct scheduler *scheduler,
                          const struct suite_spec *suite, const struct vec *jobs)
{
    bool follows_dependants = suite->dependants.count && !expansion_serves_all_platforms(suite);
    struct strings in_use = {0};
    struct vec groups = {0};
    if ((follows_dependants || suite->devices > 1) && list_platforms_in_use(suite, jobs, &in_use))
        queue_index_list_groups(expansion_selection(scheduler, suite), &groups);
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = groups.items[i];
        if (!gangs_find_capable(group, suite->devices))
            explain_too_few(omissions, suite, &queue_index_member(group, 0)->attrs);
        else if (follows_dependants)
            explain_platforms(omissions, suite, group, &in_use);
    }
    vec_free(&groups);
    strings_free(&in_use);
}

struct strings left_out_describe(struct scheduler *scheduler, const struct run_spec *spec,
                                 const struct vec *jobs)
{
    struct omissions omissions = {0};
    for (size_t i = 0; i < spec->suite_count; i++)
        explain_suite(&omissions, scheduler, &spec->suites[i], jobs);
    if (omissions.seen.count > SENTENCE_LIMIT)
        strings_take(&omissions.sentences,
                     mem_printf("And %zu more like these.", omissions.seen.count - SENTENCE_LIMIT));
    map_free(&omissions.seen, NULL);
    return omissions.sentences;
}
