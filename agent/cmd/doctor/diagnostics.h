/* What the doctor has found: a list of remarks, printed as they come or as JSON at the end. */
#pragma once

#include "common/util/json.h"

enum checkup_status {
    CHECKUP_OK,
    CHECKUP_SKIPPED,
    CHECKUP_WARNING, /* the agent works, but some jobs may not */
    CHECKUP_FAULT,
};

/* Start with json, and an empty array. */
struct checkup {
    bool json;
    json_t *remarks;
};

/* The text is as an error's: what was seen and, after a semicolon, the remedy. */
void checkup_add(struct checkup *checkup, const char *check, enum checkup_status status,
                 const char *format, ...) PRINTF_LIKE(4);
/* Adds a fault, with the fallback for its remedy if the error names none. Returns false. */
bool checkup_fault(struct checkup *checkup, const char *check, const char *message,
                   const char *fallback);
/* Prints the rest, releases the remarks, and returns the exit status. */
int checkup_finish(struct checkup *checkup);
