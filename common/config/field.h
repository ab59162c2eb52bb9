/*
 * Tables that fill a struct from what people write. One table serves a mapping in a file and the
 * flags of a command (options.h), so both accept the same spellings and give the same errors.
 */
#pragma once

#include "common/config/document.h"

enum field_type {
    FIELD_FLAG,     /* bool */
    FIELD_TEXT,     /* char *, not empty */
    FIELD_PATH,     /* char *; in a file, a relative one starts from the file's folder */
    FIELD_INT,      /* int64_t */
    FIELD_SIZE,     /* int64_t bytes */
    FIELD_DURATION, /* int64_t milliseconds */
    FIELD_LIST,     /* struct strings; one string stands for a list of one */
    FIELD_PAIRS,    /* json_t * object of strings, from a mapping or from KEY=VALUE */
    FIELD_VALUE,    /* json_t *, for the caller to interpret */
};

/* A table ends with a zeroed entry. */
struct field {
    const char *name; /* the key; as a flag, '_' is written '-' */
    enum field_type type;
    size_t offset;
    int64_t min, max;     /* for numbers, unless both are 0 */
    const char *argument; /* for --help: what the flag's value is called */
    const char *help;
    char letter;      /* a short flag */
    bool needs_unit;  /* a bare number is refused, but for 0: a wrong guess would cost data */
    const char *flag; /* the flag's name, where it is not the key's */
};

/* Stores one value in target, over what was there; lists and pairs add up. */
bool field_set(const struct field *field, const json_t *value, void *target, struct error *error);

/* Fills target from a mapping. An unknown key is an error, and one with no value is passed over. */
bool fields_read(const struct field *fields, const struct document *document, const json_t *mapping,
                 void *target, struct error *error);

void fields_free(const struct field *fields, void *target);

/* A string, number or boolean as text for the caller to free; NULL for anything else. */
char *field_scalar_text(const json_t *value);
