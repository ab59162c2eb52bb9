#include "server/scheduler/state/placeholder.h"

#include "common/util/text.h"

struct device *placeholder_of_pool(const struct elastic_pool *pool)
{
    return pool->host->devices.items[0];
}

bool device_is_placeholder(const struct device *device)
{
    return device->host->pool && !device->host->node;
}

bool placeholder_is_unallocated(const struct device *device)
{
    return device->host->pool && (!device->host->online || device->missing);
}

const struct device *placeholder_or_self(const struct device *device)
{
    return device->host->pool ? placeholder_of_pool(device->host->pool) : device;
}

bool placeholder_selector_matches(const struct selector *selector, const struct device *device)
{
    if (!device->host->node)
        return selector_matches(selector, &device->attrs);
    bool matches = selector->admits_hosts || !attributes_is_host(&device->attrs);
    for (size_t i = 0; matches && i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        matches = selector_term_matches(term, &device->attrs);
        if (!text_equal(term->key, "id") && !text_equal(term->key, "host"))
            continue;
        bool placeholder_matches = selector_term_matches(term, &placeholder_or_self(device)->attrs);
        matches = term->op == SELECTOR_NOT_EQUAL ? matches && placeholder_matches
                                                 : matches || placeholder_matches;
    }
    return matches;
}
