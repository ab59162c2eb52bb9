#include "server/http/client_limits.h"

#include <stdlib.h>

struct client_usage {
    char *name;
    size_t requests;
    int64_t amounts[RESOURCE_COUNT];
};

static const struct rule {
    int64_t uncounted;  /* amounts up to this are free, so small requests always pass */
    int64_t per_client; /* 0 if an option sets it */
    int64_t total;
    struct refusal over_client_limit, over_total_limit;
} RULES[] = {
    [RESOURCE_MEMORY] =
        {
            16 * KIB,
            32 * MIB,
            256 * MIB,
            {429, "this token has too many large bodies or unread answers under way; make fewer "
                  "requests at once"},
            {503, "the server holds too many large bodies and answers; try again in a moment"},
        },
    [RESOURCE_ACTIVE_GETS] =
        {
            0,
            512,
            4096,
            {429, "this token has too many reads under way; make fewer requests at once"},
            {503, "the server has too many reads under way; try again in a moment"},
        },
    [RESOURCE_LONG_POLLS] =
        {
            0,
            0,
            INT64_MAX,
            {429, "too many requests of this token are waiting; end some, use more tokens, or "
                  "raise the server's max_waits"},
        },
};

static struct client_usage *acquire_client(struct client_limits *limits, const char *name)
{
    struct client_usage *client = map_get(&limits->clients, name);
    if (!client) {
        client = mem_alloc(sizeof(*client));
        client->name = mem_strdup(name);
        map_put(&limits->clients, name, client);
    }
    client->requests++;
    return client;
}

struct refusal client_limits_set_usage(struct client_limits *limits, struct request_usage *usage,
                                       const char *client_name, enum resource resource,
                                       int64_t amount)
{
    const struct rule *rule = &RULES[resource];
    int64_t more = (amount > rule->uncounted ? amount : 0) - usage->amounts[resource];
    if (!more)
        return (struct refusal){0};
    if (!usage->client)
        usage->client = acquire_client(limits, client_name ? client_name : "");

    /* A client's only request may exceed the limit. Otherwise a large reply could never be sent. */
    int64_t *used = &usage->client->amounts[resource];
    if (more > 0 && *used &&
        *used + more > (rule->per_client ? rule->per_client : limits->long_polls))
        return rule->over_client_limit;
    if (more > 0 && limits->totals[resource] && limits->totals[resource] + more > rule->total)
        return rule->over_total_limit;
    *used += more;
    usage->amounts[resource] += more;
    limits->totals[resource] += more;
    return (struct refusal){0};
}

void client_limits_release(struct client_limits *limits, struct request_usage *usage)
{
    struct client_usage *client = usage->client;
    if (!client)
        return;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        client_limits_set_usage(limits, usage, NULL, (enum resource)resource, 0);
    usage->client = NULL;
    if (--client->requests)
        return;
    map_remove(&limits->clients, client->name);
    free(client->name);
    free(client);
}

void client_limits_free(struct client_limits *limits)
{
    map_free(&limits->clients, NULL);
}
