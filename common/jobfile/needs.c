#include "common/jobfile/needs.h"

#include <stdlib.h>
#include <string.h>

#include "common/jobfile/matrix.h"
#include "common/util/buffer.h"

/* The suites that one name in `needs` can mean. */
struct meaning {
    struct vec suites;
    const struct suite_spec *last_asker;
};

enum progress { UNSEEN, ON_PATH, PLACED };

struct resolver {
    struct run_spec *spec;
    const struct document *document;
    struct map meanings;
    struct vec path; /* the suites that lead to the one being placed */
    /* These two have an item for each suite. */
    const struct suite_spec **last_dependant;
    enum progress *progress;
    struct error *error;
};

static void add_meaning(struct map *meanings, const char *name, struct suite_spec *suite)
{
    struct meaning *meaning = map_get(meanings, name);
    if (!meaning) {
        meaning = mem_alloc(sizeof(*meaning));
        map_put(meanings, name, meaning);
    }
    vec_push(&meaning->suites, suite);
}

static void free_meaning(void *meaning)
{
    vec_free(&((struct meaning *)meaning)->suites);
    free(meaning);
}

static bool link_need(struct resolver *resolver, struct suite_spec *suite, const char *name)
{
    struct meaning *meaning = map_get(&resolver->meanings, name);
    if (!meaning) {
        error_set(resolver->error, ERROR_INVALID, "needs: there is no suite '%.200s'", name);
        return strchr(name, ',') && !strchr(name, '[')
                   ? error_remedy(resolver->error, "write a list as [first, second]")
                   : run_spec_suggest(resolver->spec, name, resolver->error);
    }
    if (meaning->last_asker == suite)
        return true;
    meaning->last_asker = suite;

    bool found = false;
    for (size_t i = 0; i < meaning->suites.count; i++) {
        struct suite_spec *needed = meaning->suites.items[i];
        if (strcmp(needed->name, name) != 0 && !matrix_agree(suite->variant, needed->variant))
            continue;
        found = true;
        const struct suite_spec **last = &resolver->last_dependant[needed - resolver->spec->suites];
        if (*last != suite) {
            vec_push(&suite->needed, needed);
            vec_push(&needed->dependants, suite);
        }
        *last = suite;
    }
    return found || error_set(resolver->error, ERROR_INVALID,
                              "needs: no variant of '%s' has these values; add them to its "
                              "matrix, or name one of its variants",
                              name);
}

static bool link_suite(struct resolver *resolver, struct suite_spec *suite)
{
    for (size_t i = 0; i < suite->needs.count; i++) {
        if (link_need(resolver, suite, suite->needs.items[i]))
            continue;
        error_prefix(resolver->error, "suite '%s'", suite->name);
        return document_locate_item(resolver->document, suite->value, "needs", i, resolver->error);
    }
    return true;
}

static bool report_cycle(const struct resolver *resolver, const struct suite_spec *start)
{
    struct buffer cycle = {0};
    for (size_t i = 0; i < resolver->path.count; i++) {
        const struct suite_spec *suite = resolver->path.items[i];
        if (cycle.length || suite == start)
            buffer_printf(&cycle, "%s needs ", suite->name);
    }
    error_set(resolver->error, ERROR_INVALID,
              "suite '%s': needs: there is a cycle, %s%s; remove one of these", start->name,
              cycle.data, start->name);
    buffer_free(&cycle);
    return document_locate(resolver->document, start->value, "needs", resolver->error);
}

static bool place(struct resolver *resolver, struct suite_spec *suite)
{
    enum progress *progress = &resolver->progress[suite - resolver->spec->suites];
    if (*progress != UNSEEN)
        return *progress == PLACED || report_cycle(resolver, suite);
    *progress = ON_PATH;
    vec_push(&resolver->path, suite);
    for (size_t i = 0; i < suite->needed.count; i++) {
        if (!place(resolver, suite->needed.items[i]))
            return false;
    }
    *progress = PLACED;
    vec_push(&resolver->spec->order, vec_pop(&resolver->path));
    return true;
}

bool needs_resolve(struct run_spec *spec, const struct document *document, struct error *error)
{
    struct resolver resolver = {
        spec,
        document,
        .last_dependant = mem_alloc(spec->suite_count * sizeof(struct suite_spec *)),
        .progress = mem_alloc(spec->suite_count * sizeof(enum progress)),
        .error = error,
    };
    for (size_t i = 0; i < spec->suite_count; i++) {
        struct suite_spec *suite = &spec->suites[i];
        add_meaning(&resolver.meanings, suite->name, suite);
        if (suite->variant)
            add_meaning(&resolver.meanings, suite->base_name, suite);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < spec->suite_count; i++)
        ok = link_suite(&resolver, &spec->suites[i]);
    for (size_t i = 0; ok && i < spec->suite_count; i++)
        ok = place(&resolver, &spec->suites[i]);
    map_free(&resolver.meanings, free_meaning);
    vec_free(&resolver.path);
    free(resolver.last_dependant);
    free(resolver.progress);
    return ok;
}
