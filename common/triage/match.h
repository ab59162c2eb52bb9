/* Finds the rows of rules.c that match a text, by phrase or by an API's error number. */
#pragma once

#include "common/triage/rules.h"

struct match {
    const char *start; /* points into the text; NULL if the row does not match */
    const char *end;
};

/* The first match of each row. */
struct matches {
    struct match of[RULE_LIMIT];
};

/* With `strict`, a RULE_COMMON_WORDS row matches only where a program reports an error. */
void match_rules(const char *text, bool strict, struct matches *matches);

/* Returns whether the words are only a mention: the name of a test, a file or an expected error. */
bool match_is_mention(const char *text, const char *start, const char *end);
/* Returns whether the line that contains `at` looks like a program's error message. */
bool match_is_on_error_line(const char *text, const char *at);
