#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

#include "common/os/file.h"

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

int fuzz_file(struct input input)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && file_write_at(fd, input.text, input.length, 0));
    return fd;
}

json_t *fuzz_json(struct input input)
{
    struct error error = {0};
    json_t *json = json_parse(input.text, input.length, &error);
    return fuzz_accepted(json != NULL, &error) ? json : NULL;
}

bool fuzz_accepted(bool ok, const struct error *error)
{
    REQUIRE(ok || (error->code != ERROR_NONE && *error->message));
    REQUIRE(ok || !strpbrk(error->message, "\r\n\x1b"));
    return ok;
}

static bool is_utf8(const char *text)
{
    return !text || text_is_utf8(text, strlen(text));
}

/* Writing repairs invalid UTF-8, so only valid text must be read back unchanged. */
static bool round_trips(const char *written, const char *read)
{
    return is_utf8(read) && (!is_utf8(written) || text_equal(written, read));
}

static void check_result(const struct test_result *written, const struct test_result *read)
{
    REQUIRE(strlen(written->name) <= RESULT_NAME_LIMIT);
    REQUIRE(!written->message || strlen(written->message) <= RESULT_MESSAGE_LIMIT);
    REQUIRE(!written->detail || strlen(written->detail) <= RESULT_DETAIL_LIMIT);
    REQUIRE(written->status == read->status && written->unnamed == read->unnamed);
    REQUIRE(written->microseconds < 0 || written->microseconds == read->microseconds);
    REQUIRE(round_trips(written->name, read->name));
    REQUIRE(round_trips(written->message, read->message));
    REQUIRE(round_trips(written->detail, read->detail));
}

void fuzz_check_results(const struct results *results)
{
    if (!results->tests.count || results->tests.count > RESULT_LIMIT)
        return;
    char *lines;
    size_t length;
    FILE *out = mem_check(open_memstream(&lines, &length));
    for (size_t i = 0; i < results->tests.count; i++)
        REQUIRE(test_result_write(results->tests.items[i], out));
    fclose(out);

    struct results read = {0};
    struct error error;
    FILE *in = mem_check(fmemopen(lines, length, "r"));
    REQUIRE(results_read(&read, in, &error));
    REQUIRE(read.tests.count == results->tests.count);
    for (size_t i = 0; i < read.tests.count; i++)
        check_result(results->tests.items[i], read.tests.items[i]);
    results_free(&read);
    fclose(in);
    free(lines);
}
