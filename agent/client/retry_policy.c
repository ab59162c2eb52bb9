#include "agent/client/retry_policy.h"

#include "common/os/clock.h"

static bool is_refusal(const struct client_reply *reply)
{
    static const long passing[] = {401, 409, 429, 503, 507};
    for (size_t i = 0; i < ARRAY_SIZE(passing); i++) {
        if (reply->status == passing[i])
            return false;
    }
    /* While the server is away, a proxy may answer with any status, but not in its voice. */
    return reply->status == 413 || json_get_text(reply->json, "error");
}

int64_t retry_after(struct retry *retry, const struct client_reply *reply)
{
    if (!is_refusal(reply))
        retry->refused_since = 0;
    else if (!retry->refused_since)
        retry->refused_since = clock_monotonic();
    int64_t pause = client_backoff(retry->failures);
    retry->failures += retry->failures < INT16_MAX;
    return pause;
}

bool retry_is_hopeless(const struct retry *retry, int64_t patience)
{
    return retry->refused_since && clock_monotonic() - retry->refused_since >= patience;
}
