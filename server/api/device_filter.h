/* Filters devices by ?where=, which is either a selector or text to find in the host or model. */
#pragma once

#include "common/jobfile/selector.h"
#include "server/http/http.h"

struct device_filter {
    struct selector selector;
    char *substring;
};

/* Replies 400 and returns false on bad input. On success the caller calls device_filter_free(). */
bool device_filter_read(struct device_filter *filter, struct http_request *request);
/* Unlike a job's selector, the filter treats host devices like any other device. */
bool device_filter_matches(const struct device_filter *filter, const struct attributes *attrs);
bool device_filter_is_empty(const struct device_filter *filter);
void device_filter_free(struct device_filter *filter);
