#include "common/triage/diagnosis.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report/text/log_lines.h"
#include "common/report/text/report_text.h"
#include "common/triage/describe.h"
#include "common/triage/exception_blocks.h"
#include "common/triage/findings.h"
#include "common/util/text.h"

/* These keep memory from following the size of a log that no runner explains. */
#define PENDING_LIMIT 256
#define LOOSE_FINDING_LIMIT 200
#define LOOSE_NAME_LIMIT 20000
#define SANITIZER_ERROR_LIMIT 50

/* A cause that the log shows, and the test under whose heading it stands, if any. */
struct clue {
    struct triage triage;
    char *test;
};

/* The failed tests that go by one short name. */
struct namesake {
    const struct test_result *result; /* NULL if there are several */
    bool has_clue;
};

struct diagnosis {
    struct map failed;  /* short name -> struct namesake */
    struct map better;  /* a test's full name -> the struct triage that its section gave */
    struct map seen;    /* the short names of other sections */
    struct vec pending; /* of struct clue, until it is known that no passing test printed them */
    struct vec loose;   /* of struct clue */
    struct map loose_signatures;
    const char *test; /* of the episode in hand */
    struct findings findings;
    bool has_reasons; /* the runner says why some test failed */
};

/* Reports and headings qualify a name differently, but agree on its last part. */
static char *short_name(const char *name)
{
    size_t length = strcspn(name, "[ ");
    const char *start = name + length;
    length -= length > 3 && strncmp(start - 3, ".py", 3) == 0 ? 3 : 0;
    for (start = name + length; start > name && !strchr(".:", start[-1]);)
        start--;
    return mem_strndup(start,
                       name[length] == '[' ? strlen(start) : length - (size_t)(start - name));
}

static bool has_text(const struct test_result *result)
{
    return result->message || result->detail;
}

static bool is_unknown(const struct triage *triage)
{
    return triage->kind == TRIAGE_OTHER && !triage->merges_into && !triage->next;
}

static void index_failures(struct diagnosis *diagnosis, const struct results *results)
{
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *result = results->tests.items[i];
        if (result->status == TEST_PASSED || result->status == TEST_SKIPPED)
            continue;
        diagnosis->has_reasons |= has_text(result);
        char *key = short_name(result->name);
        struct namesake *namesake = map_get(&diagnosis->failed, key);
        if (namesake) {
            namesake->result = NULL;
        } else {
            namesake = mem_alloc(sizeof(*namesake));
            namesake->result = result;
            map_put(&diagnosis->failed, key, namesake);
        }
        free(key);
    }
}

static bool is_informative(const struct triage *triage)
{
    return triage->kind != TRIAGE_OTHER && !triage->merges_into;
}

/* A failed test's section may say more than its result, which is cut and was read line by line. */
static void offer(struct diagnosis *diagnosis, struct namesake *namesake,
                  const struct triage *triage)
{
    if (!namesake->result || namesake->has_clue ||
        (is_unknown(triage) && has_text(namesake->result)))
        return;
    struct triage *copy = mem_alloc(sizeof(*copy));
    *copy = *triage;
    map_put(&diagnosis->better, namesake->result->name, copy);
    namesake->has_clue = true;
}

static void free_clue(struct clue *clue)
{
    free(clue->test);
    free(clue);
}

static void keep(struct diagnosis *diagnosis, struct clue *clue)
{
    struct map *signatures = &diagnosis->loose_signatures;
    bool is_known = map_get_id(signatures, clue->triage.signature) != NULL;
    bool has_room = is_known
                        ? clue->test && diagnosis->loose.count < LOOSE_NAME_LIMIT
                        : signatures->count < LOOSE_FINDING_LIMIT || is_informative(&clue->triage);
    if (has_room && diagnosis->loose.count < LOOSE_NAME_LIMIT + LOOSE_FINDING_LIMIT) {
        map_put_id(signatures, clue->triage.signature, signatures);
        vec_push(&diagnosis->loose, clue);
    } else {
        free_clue(clue);
    }
}

static void on_border(enum test_boundary border, void *context)
{
    struct diagnosis *diagnosis = context;
    for (size_t i = 0; i < diagnosis->pending.count; i++) {
        struct clue *clue = diagnosis->pending.items[i];
        /* These end a program, so what passed after them was another. */
        bool is_fatal =
            clue->triage.kind == TRIAGE_CRASH || clue->triage.kind == TRIAGE_MISSING_MODULE;
        if (border == BOUNDARY_NOT_PASSED || (border == BOUNDARY_MAYBE_PASSED && is_fatal))
            keep(diagnosis, clue);
        else
            free_clue(clue);
    }
    diagnosis->pending.count = 0;
}

static struct clue *new_clue(const struct triage *triage, const char *test)
{
    struct clue *clue = mem_alloc(sizeof(*clue));
    *clue = (struct clue){*triage, mem_strdup(test)};
    return clue;
}

static void on_found(const struct triage *triage, void *context)
{
    struct diagnosis *diagnosis = context;
    char *key = diagnosis->test ? short_name(diagnosis->test) : NULL;
    struct namesake *namesake = key ? map_get(&diagnosis->failed, key) : NULL;
    free(key);
    if (namesake) {
        offer(diagnosis, namesake, triage);
        return;
    }
    /* Beside a runner's own failures, an unknown exception is as a rule a script giving up. */
    if (is_unknown(triage) && diagnosis->has_reasons)
        return;
    if (diagnosis->pending.count == PENDING_LIMIT)
        on_border(BOUNDARY_NOT_PASSED, diagnosis);
    vec_push(&diagnosis->pending, new_clue(triage, diagnosis->test));
}

static void on_episode(const char *test, const char *text, void *context)
{
    struct diagnosis *diagnosis = context;
    char *key = test ? short_name(test) : NULL;
    /* A summary's line repeats, in fewer words, what the test's section said. */
    bool is_repeat = key && strstr(test, ".py") && map_get(&diagnosis->seen, key);
    if (key && diagnosis->seen.count < LOOSE_NAME_LIMIT)
        map_put(&diagnosis->seen, key, diagnosis);
    free(key);
    diagnosis->test = test;
    if (!is_repeat)
        triage_log_text(text, on_found, diagnosis);
}

static void on_skip(const char *test, const char *reason, void *context)
{
    if (!triage_skip_lacks_device(reason))
        return;
    struct triage triage;
    triage_result(&(struct test_result){.status = TEST_SKIPPED, .message = (char *)reason},
                  &triage);
    keep(context, new_clue(&triage, test));
}

static bool read_log(struct diagnosis *diagnosis, int fd, struct error *error)
{
    struct exception_blocks episodes = {{on_episode, on_border, on_skip, diagnosis}};
    struct text_source source = {.fd = fd};
    struct log_lines lines = {&source};
    for (struct line line; log_lines_next(&lines, &line);)
        exception_blocks_add(&episodes, line.text);
    exception_blocks_finish(&episodes);
    log_lines_free(&lines);
    return text_source_close(&source, error);
}

static void on_result(const struct test_result *result, const struct triage *triage,
                      const struct test_result *cause, void *context)
{
    struct diagnosis *diagnosis = context;
    if (result->status == TEST_FLAKY)
        return;
    const struct triage *better = map_get(&diagnosis->better, result->name);
    if (better && !is_informative(triage) && (is_informative(better) || !triage->merges_into))
        triage = better;
    findings_visit(result, triage, cause, &diagnosis->findings);
}

static void scan_text(const char *bytes, size_t length, void *context)
{
    sanitizer_scan_write(context, bytes, length);
}

/* Unlike other text, a sanitizer's report counts even if the test that printed it passed. */
static bool add_sanitizer_errors(struct findings *findings, int fd, off_t start,
                                 struct error *error)
{
    struct sanitizer_scan scan = {.further_errors = SANITIZER_ERROR_LIMIT - 1};
    bool ok = lseek(fd, start, SEEK_SET) == start ? report_text_read(fd, scan_text, &scan, error)
                                                  : error_errno(error, "cannot read it again");
    sanitizer_scan_finish(&scan);
    for (size_t i = 0; i < scan.errors.count; i++) {
        struct triage triage;
        describe_sanitizer_error(&triage, scan.errors.items[i]);
        findings_add(findings, &triage, NULL);
    }
    sanitizer_scan_free(&scan);
    return ok;
}

json_t *diagnosis_findings(const struct report *report, int fd, struct error *error)
{
    struct diagnosis diagnosis = {0};
    off_t start = lseek(fd, 0, SEEK_CUR);
    index_failures(&diagnosis, &report->results);
    bool ok = text_equal(report->format, FORMAT_JUNIT) || read_log(&diagnosis, fd, error);
    triage_results(&report->results, report->process_per_test, on_result, &diagnosis);

    /* Where the runner names a cause's tests, a heading would only name one of them again. */
    for (size_t i = 0; i < diagnosis.loose.count; i++) {
        struct clue *clue = diagnosis.loose.items[i];
        if (findings_have_signature(&diagnosis.findings, clue->triage.signature))
            mem_replace(&clue->test, NULL);
    }
    bool has_skips = findings_have_kind(&diagnosis.findings, TRIAGE_NO_DEVICE_SKIP);
    for (size_t i = 0; i < diagnosis.loose.count; i++) {
        struct clue *clue = diagnosis.loose.items[i];
        if (!has_skips || clue->triage.kind != TRIAGE_NO_DEVICE_SKIP)
            findings_add(&diagnosis.findings, &clue->triage, clue->test);
        free_clue(clue);
    }
    ok = ok && add_sanitizer_errors(&diagnosis.findings, fd, start, error);
    json_t *json = ok ? findings_to_json(&diagnosis.findings) : NULL;

    findings_free(&diagnosis.findings);
    vec_free(&diagnosis.pending);
    vec_free(&diagnosis.loose);
    map_free(&diagnosis.loose_signatures, NULL);
    map_free(&diagnosis.seen, NULL);
    map_free(&diagnosis.better, free);
    map_free(&diagnosis.failed, free);
    return json;
}
