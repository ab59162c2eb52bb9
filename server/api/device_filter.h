/* ?where=, which is a selector, or else words to find in a device's host or model. */
#pragma once

#include "common/jobfile/selector.h"
#include "server/http/http.h"

struct device_filter {
    struct selector selector;
    char *words;
};

/* On bad input it answers 400. On success the caller calls device_filter_free(). */
bool device_filter_read(struct device_filter *filter, struct http_request *request);
/* Unlike a job's selector, it makes no exception of host devices. */
bool device_filter_matches(const struct device_filter *filter, const json_t *attrs);
bool device_filter_is_empty(const struct device_filter *filter);
void device_filter_free(struct device_filter *filter);
