#include "common/jobfile/needs.h"

#include <stdlib.h>
#include <string.h>

#include "common/jobfile/matrix.h"
#include "common/util/buffer.h"

/* The suites that one name in `needs` can refer to. */
struct name_entry {
    struct vec suites;
    const struct suite_spec *last_linked; /* so that a repeated name is linked only once */
};

enum progress { UNSEEN, ON_PATH, SORTED };

struct resolver {
    struct run_spec *spec;
    const struct document *document;
    struct map names;
    struct vec path; /* the stack of the depth-first search */
    /* These two arrays have one item for each suite. */
    const struct suite_spec **last_dependant;
    enum progress *progress;
    struct error *error;
};

static void add_name(struct map *names, const char *name, struct suite_spec *suite)
{
    struct name_entry *entry = map_get(names, name);
    if (!entry) {
        entry = mem_alloc(sizeof(*entry));
        map_put(names, name, entry);
    }
    vec_push(&entry->suites, suite);
}

static void free_name_entry(void *entry)
{
    vec_free(&((struct name_entry *)entry)->suites);
    free(entry);
}

static bool link_need(struct resolver *resolver, struct suite_spec *suite, const char *name)
{
    struct name_entry *entry = map_get(&resolver->names, name);
    if (!entry) {
        error_set(resolver->error, ERROR_INVALID, "needs: there is no suite '%.200s'", name);
        return strchr(name, ',') && !strchr(name, '[')
                   ? error_remedy(resolver->error, "write a list as [first, second]")
                   : run_spec_suggest(resolver->spec, name, resolver->error);
    }
    if (entry->last_linked == suite)
        return true;
    entry->last_linked = suite;

    bool found = false;
    for (size_t i = 0; i < entry->suites.count; i++) {
        struct suite_spec *needed = entry->suites.items[i];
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

/* One step of a depth-first topological sort. Appends the suite to spec->order after its needs. */
static bool visit(struct resolver *resolver, struct suite_spec *suite)
{
    enum progress *progress = &resolver->progress[suite - resolver->spec->suites];
    if (*progress != UNSEEN)
        return *progress == SORTED || report_cycle(resolver, suite);
    *progress = ON_PATH;
    vec_push(&resolver->path, suite);
    for (size_t i = 0; i < suite->needed.count; i++) {
        if (!visit(resolver, suite->needed.items[i]))
            return false;
    }
    *progress = SORTED;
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
        add_name(&resolver.names, suite->name, suite);
        if (suite->variant)
            add_name(&resolver.names, suite->base_name, suite);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < spec->suite_count; i++)
        ok = link_suite(&resolver, &spec->suites[i]);
    for (size_t i = 0; ok && i < spec->suite_count; i++)
        ok = visit(&resolver, &spec->suites[i]);
    map_free(&resolver.names, free_name_entry);
    vec_free(&resolver.path);
    free(resolver.last_dependant);
    free(resolver.progress);
    return ok;
}
