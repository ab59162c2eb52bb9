/*
 * The verdicts that one run printed, in order. A console often gives a verdict first and its name,
 * message and true count only later, so entries stay open to correction until the run is over.
 */
#pragma once

#include "common/protocol/result.h"
#include "common/report/console/retry_tracker.h"
#include "common/report/test_output.h"

/* Mostly as Python's runners print them. */
enum mark {
    MARK_DROPPED = 0, /* not a test after all */
    MARK_OPEN = '?',
    MARK_PASSED = '.',
    MARK_FAILED = 'F',
    MARK_ERROR = 'E',
    MARK_SKIPPED = 's',
    MARK_EXPECTED_FAILURE = 'x',
    MARK_XPASS = 'X',           /* pytest's xpass, which passes */
    MARK_UNEXPECTED_PASS = 'u', /* unittest's, which fails */
    MARK_RERUN = 'R',
};

struct result_entry {
    struct test_result result; /* without a name if the log gave none; the mark is its status */
    const char *group;         /* its file, if known; from result_list_intern_group() */
    struct result_entry *next; /* for a reader's own lists */
    enum mark mark;
    bool was_retried;
    bool is_distinct;  /* never a repeat of another of its name */
    bool is_secondary; /* a further verdict on a test that has its own: a teardown's, a subtest's */
    bool precedes_rerun; /* the next mark was pytest's R */
    bool has_traceback;  /* its traceback was found */
};

/* A zeroed struct is empty. */
struct result_list {
    struct vec entries;
    struct strings groups;
    size_t text_bytes;
    bool overflowed; /* it passed RESULT_LIMIT, and is to be refused */
};

/* Copies the name, which may be NULL. */
struct result_entry *result_list_add(struct result_list *list, const char *name,
                                     enum mark mark) NEVER_NULL;
struct result_entry *result_list_at(const struct result_list *list, size_t index) NEVER_NULL;
/* A copy that lasts as long as the ledger. */
const char *result_list_intern_group(struct result_list *list, const char *name,
                                     size_t length) NEVER_NULL;

void result_list_set_text(struct result_list *list, struct result_entry *entry, const char *message,
                          const char *detail);
/* Takes the entry's message and detail from what it printed. */
void result_list_set_output(struct result_list *list, struct result_entry *entry,
                            const struct test_output *output);

/* How many entries were not dropped. */
int64_t result_list_test_count(const struct result_list *list);

/* These look at the entries from index `from` on. */
size_t result_list_count(const struct result_list *list, size_t from, enum mark mark);
/* Makes the count match the runner's own, as far as adding or dropping unnamed entries can. */
void result_list_adjust_count(struct result_list *list, size_t from, enum mark mark,
                              int64_t wanted);
/* The next unnamed entry with the mark, or NULL. Moves *from past it. */
struct result_entry *result_list_next_unnamed(const struct result_list *list, size_t *from,
                                              enum mark mark);
/* Makes the entries of one name into one, with the gravest verdict and all the details. */
void result_list_merge_duplicates(struct result_list *list, size_t from);

/* Adds the entries to results, as the run that repeats has begun, and frees the ledger. */
void result_list_publish(struct result_list *list, struct retry_tracker *retries,
                         struct results *results);
void result_list_free(struct result_list *list);

bool mark_is_failing(enum mark mark);
/* How many progress marks of the alphabet start a line on which a test's output may follow them. */
size_t mark_count_leading(const char *text, const char *alphabet);
