#include "tests/unit/check.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/units.h"

struct scratch {
    char *dir;
    int previous;
};

void check_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text ? text : "(null)", part);
}

void check_and_free(char *actual, const char *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual, expected);
    free(actual);
}

static char *with_double_quotes(const char *text)
{
    char *copy = mem_strndup(text, strlen(text));
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

void check_json(const json_t *actual, const char *expected)
{
    char *text = with_double_quotes(expected);
    check_and_free(json_dumps(actual, JSON_COMPACT | JSON_ENCODE_ANY), text);
    free(text);
}

json_t *quoted_json(const char *text)
{
    char *source = with_double_quotes(text);
    json_t *json = json_loads(source, 0, NULL);
    free(source);
    assert_non_null(json);
    return json;
}

int scratch_enter(void **state)
{
    struct scratch *scratch = mem_alloc(sizeof(*scratch));
    scratch->dir = path_temporary("ci-farm-unit-XXXXXX");
    scratch->previous = open(".", O_RDONLY | O_CLOEXEC);
    *state = scratch;
    return mkdtemp(scratch->dir) ? chdir(scratch->dir) : -1;
}

int scratch_leave(void **state)
{
    struct scratch *scratch = *state;
    struct error error;
    bool ok = fchdir(scratch->previous) == 0 && file_remove_tree(scratch->dir, &error);
    file_close(&scratch->previous);
    free(scratch->dir);
    free(scratch);
    return ok ? 0 : -1;
}

void scratch_write(const char *path, const char *text)
{
    struct error error;
    char *parent = path_parent(path);
    assert_true(file_make_dirs(parent, &error));
    assert_true(file_replace(path, text, FILE_CACHED, &error));
    free(parent);
}

char *scratch_read(const char *path)
{
    struct buffer contents = {0};
    struct error error;
    if (!file_read(path, 16 * MIB, &contents, &error))
        fail_msg("%s", error.message);
    return buffer_take(&contents);
}

int scratch_file(const void *bytes, size_t length)
{
    char *path = path_temporary("ci-farm-unit-XXXXXX");
    int fd = mkstemp(path);
    assert_true(fd >= 0);
    unlink(path);
    free(path);
    assert_true(file_write_at(fd, bytes, length, 0));
    return fd;
}
