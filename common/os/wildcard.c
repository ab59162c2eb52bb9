#include "common/os/wildcard.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

struct search {
    bool trees;
    struct strings *unreadable; /* or NULL */
    struct strings found;
};

static void expand(const char *path, char *const *parts, struct search *search);

/* "**" follows no link, so that a loop of links ends. */
static bool is_real_dir(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void expand_child(const char *dir, const char *name, char *const *parts,
                         struct search *search)
{
    char *child = *dir ? path_join(dir, name) : mem_strdup(name);
    bool any_depth = text_equal(parts[0], "**");
    if (any_depth && (parts[1] || !search->trees) && name[0] != '.' && is_real_dir(child))
        expand(child, parts, search);
    else if (any_depth ? !parts[1]
                       : text_equal(parts[0], name) || fnmatch(parts[0], name, FNM_PERIOD) == 0)
        expand(child, parts + 1, search);
    free(child);
}

/* Returns true if the path exists but cannot be followed or, if more parts remain, searched. */
static bool is_unreadable(const char *path, bool is_last)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno != ENOENT || lstat(path, &status) == 0;
    return !is_last && S_ISDIR(status.st_mode) &&
           faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS) != 0;
}

static void expand(const char *path, char *const *parts, struct search *search)
{
    struct stat status;
    if (search->unreadable && (parts[0] || !search->trees) &&
        is_unreadable(*path ? path : ".", !parts[0])) {
        strings_add(search->unreadable, *path ? path : ".");
        return;
    }
    if (!parts[0]) {
        if (search->trees || (stat(path, &status) == 0 && S_ISREG(status.st_mode)))
            strings_add(&search->found, path);
        return;
    }
    bool stays_here = !*parts[0] || text_equal(parts[0], ".");
    if (stays_here || (text_equal(parts[0], "**") && (parts[1] || !search->trees)))
        expand(path, parts + 1, search);

    struct strings names = {0};
    struct error unreadable;
    if (!stays_here)
        file_list(*path ? path : ".", &names, &unreadable);
    for (size_t i = 0; i < names.count; i++)
        expand_child(path, names.items[i], parts, search);
    strings_free(&names);
}

static void add_matches(const char *pattern, struct search search, struct strings *paths)
{
    struct strings parts = {0};
    struct strings *found = &search.found;
    strings_split(&parts, pattern, '/');
    expand("", parts.items, &search);
    /* A pattern with "**" twice can reach one file in several ways. */
    strings_sort(found);
    for (size_t i = 0; i < found->count; i++) {
        if (i == 0 || !text_equal(found->items[i], found->items[i - 1]))
            strings_add(paths, found->items[i]);
    }
    strings_free(found);
    strings_free(&parts);
}

void wildcard_expand(const char *pattern, struct strings *paths)
{
    add_matches(pattern, (struct search){0}, paths);
}

void wildcard_expand_checked(const char *pattern, struct strings *paths, struct strings *unreadable)
{
    add_matches(pattern, (struct search){.unreadable = unreadable}, paths);
}

void wildcard_expand_trees(const char *pattern, struct strings *paths, struct strings *unreadable)
{
    add_matches(pattern, (struct search){.trees = true, .unreadable = unreadable}, paths);
}
