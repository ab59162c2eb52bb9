/* Selectors such as "api=opencl,memory>=2G": terms that must all hold for a device's attributes. */
#pragma once

#include "common/protocol/device.h"

enum selector_operator {
    SELECTOR_NOT_EQUAL,
    SELECTOR_AT_MOST,
    SELECTOR_AT_LEAST,
    SELECTOR_EQUAL,
    SELECTOR_BELOW,
    SELECTOR_ABOVE,
    SELECTOR_CONTAINS,
};

struct selector_term {
    char *text; /* in the one spelling that selector.text uses */
    char *key;
    enum attribute_type type;
    enum selector_operator op;
    struct strings values; /* alternatives, in lower case; sizes in bytes */
};

struct selector {
    char *text; /* in lower case and without spare spaces: equal text selects equally */
    struct selector_term *terms;
    size_t count;
    bool admits_hosts; /* it names type or id */
};

bool selector_parse(struct selector *selector, const char *text, struct error *error);
void selector_free(struct selector *selector);

bool selector_matches_json(const struct selector *selector, const json_t *attrs);
bool selector_term_matches_json(const struct selector_term *term, const json_t *attrs);
