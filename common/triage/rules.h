/* The table of known causes. To recognise a new message, add its phrase to a row in rules.c. */
#pragma once

#include "common/triage/triage.h"

enum rule_flag {
    /* After this error, the process cannot use its device again. */
    RULE_STICKY = 1,
    /* The phrases are common words. In a program's output, they count only on an error line. */
    RULE_COMMON_WORDS = 2,
    /* The row gives only the kind of failure. Any other row of that kind is more specific. */
    RULE_GENERIC = 4,
    /* The row means that the process died, so it does not match inside an exception's message. */
    RULE_NOT_IN_EXCEPTION = 8,
    /* The phrase is a shell's one-word message, which must be alone at a line's end. */
    RULE_STANDALONE = 16,
};

/* The detail that is added to the signature, to distinguish causes that match the same row. */
enum rule_detail {
    DETAIL_NONE,
    DETAIL_NAME_AFTER,  /* the module or file that follows the phrase */
    DETAIL_NAME_BEFORE, /* the file that precedes the phrase */
    DETAIL_PACKAGE,     /* the package from which a name is missing */
    DETAIL_DIAGNOSTIC,  /* the compiler's first error */
    DETAIL_LINE,        /* the whole line, normalised */
    DETAIL_COMMAND,     /* the program that a shell could not find */
};

struct match;

struct rule {
    enum triage_kind kind;
    const char *cause; /* stored signatures hash this text, so never change it */
    /* The description that users see. It is not hashed, so it may be reworded. */
    const char *sentence;
    const char *const *phrases; /* see phrase.h; each starts with two letters */
    unsigned flags;
    int cuda;   /* the CUDA and HIP error number, or 0 */
    int opencl; /* the OpenCL error number, or 0 */
    enum rule_detail detail;
    const char *next;      /* what to try next, or NULL for the kind's default */
    const char *attribute; /* see struct triage */
    /* An extra condition for a match (see conditions.h), or NULL. */
    bool (*condition)(const char *text, struct match match);
    int vulkan; /* the error's VkResult, or 0 */
};

/* If several rows match, the first one wins. */
extern const struct rule RULES[];
extern const size_t RULE_COUNT;

#define RULE_LIMIT 80
#define RULE_PHRASE_LIMIT 512

/* Returns the default advice for a kind of failure, or NULL. */
const char *rules_next_step(enum triage_kind kind);
