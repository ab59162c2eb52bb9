#include "server/api/device_filter.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

bool device_filter_read(struct device_filter *filter, struct http_request *request)
{
    const char *text = http_query(request, "where");
    struct error error;
    *filter = (struct device_filter){0};
    if (!text || !*text)
        return true;
    if (!strpbrk(text, "=<>~")) {
        filter->substring = text_trimmed(text, strlen(text));
        return true;
    }
    if (selector_parse(&filter->selector, text, &error))
        return true;
    device_filter_free(filter);
    http_reply_from_error(request, &error);
    return false;
}

bool device_filter_matches(const struct device_filter *filter, const struct attributes *attrs)
{
    if (filter->substring)
        return strcasestr(attributes_text_or(attrs, "host", ""), filter->substring) ||
               strcasestr(attributes_text_or(attrs, "model", ""), filter->substring);
    for (size_t i = 0; i < filter->selector.count; i++) {
        if (!selector_term_matches(&filter->selector.terms[i], attrs))
            return false;
    }
    return true;
}

bool device_filter_is_empty(const struct device_filter *filter)
{
    return !filter->substring && !filter->selector.count;
}

void device_filter_free(struct device_filter *filter)
{
    selector_free(&filter->selector);
    free(filter->substring);
}
