/* Finds the rows of rules.c that a text matches, by their words or by an API's error number. */
#pragma once

#include "common/triage/rules.h"

struct match {
    const char *start; /* in the text; NULL if the row does not match */
    const char *end;
};

/* The first match of each row. */
struct matches {
    struct match of[RULE_LIMIT];
};

/* With wary set, everyday words count only where a program reports an error with them. */
void match_rules(const char *text, bool strict, struct matches *matches);

/* Whether the words there only name something: a test, a file, or an error that was hoped for. */
bool match_is_mention(const char *text, const char *start, const char *end);
/* Whether the line around at reads as a program's report of an error. */
bool match_is_on_error_line(const char *text, const char *at);
