/* The table of known causes. To teach triage a message, add its words to a row in rules.c. */
#pragma once

#include "common/triage/triage.h"

enum rule_flag {
    RULE_STICKY = 1,
    /* Everyday words, which count in a program's output only on a line that reports an error. */
    RULE_COMMON_WORDS = 2,
    /* Says only that something of its kind happened; any other row of the kind says more. */
    RULE_GENERIC = 4,
    /* The end of the process, unless an exception carries the same words. */
    RULE_NOT_IN_EXCEPTION = 8,
    /* A shell's one word, which counts only at the end of a line that has no other. */
    RULE_STANDALONE = 16,
};

/* What tells one cause from another under the same row. */
enum rule_detail {
    DETAIL_NONE,
    DETAIL_NAME_AFTER,  /* the module or file that follows the phrase */
    DETAIL_NAME_BEFORE, /* the file that comes before it */
    DETAIL_PACKAGE,     /* the package that lacks a name */
    DETAIL_DIAGNOSTIC,  /* the compiler's first complaint */
    DETAIL_LINE,        /* the whole line, normalised */
    DETAIL_COMMAND,     /* the program that a shell could not find */
};

struct match;

struct rule {
    enum triage_kind kind;
    const char *cause; /* goes into stored signatures, so never change one */
    const char *sentence;
    const char *const *phrases; /* see phrase.h; each starts with two letters */
    unsigned flags;
    int cuda;   /* the error's number in CUDA, which HIP shares; 0 if it has none */
    int opencl; /* and in OpenCL */
    enum rule_detail detail;
    const char *next;      /* where it differs from that of the kind */
    const char *attribute; /* see struct triage */
    /* NULL, or what must also hold for a match; see conditions.h. */
    bool (*condition)(const char *text, struct match match);
    int vulkan; /* the error's VkResult, or 0 */
};

/* Where several match, the first wins. */
extern const struct rule RULES[];
extern const size_t RULE_COUNT;

#define RULE_LIMIT 80
#define RULE_PHRASE_LIMIT 512

/* What to try for any failure of the kind, or NULL. */
const char *rules_next_step(enum triage_kind kind);
