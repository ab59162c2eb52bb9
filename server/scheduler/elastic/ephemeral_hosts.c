#include "server/scheduler/elastic/ephemeral_hosts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/inventory_sync.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/queue_index.h"

/* NULL past the last. An agent of the lab's own may have taken the name, and then has no node. */
static struct host *host_of(const struct scheduler *scheduler, const char *node, int64_t number)
{
    char *name = mem_printf("%s:%" PRId64, node, number);
    struct host *host = map_get(&scheduler->hosts_by_name, name);
    free(name);
    return host;
}

struct host *ephemeral_hosts_admit(struct scheduler *scheduler, struct elastic_pool *offer, const char *node,
                          struct error *error)
{
    if (!name_check("host", node, error))
        return NULL;
    int64_t number = 1;
    struct host *host;
    while ((host = host_of(scheduler, node, number)) && (!host->node || host->allocated))
        number++;
    if (!host) {
        char *name = mem_printf("%s:%" PRId64, node, number);
        host = scheduler_enroll(scheduler, name, error);
        free(name);
    }
    if (!host)
        return NULL;
    mem_replace(&host->node, node);
    mem_replace(&host->refusal, NULL);
    mem_replace(&host->start, NULL);
    host->pool = offer;
    host->allocated = true;
    host->term = (struct term){0};
    host->generation = host->verdicts = 0;
    changed_host(scheduler, host);
    return host;
}

void ephemeral_hosts_release(struct scheduler *scheduler, struct host *host, const char *reason, struct instant now)
{
    heap_remove(&scheduler->leases, &host->lease);
    host->allocated = host->online = false;
    mem_replace(&host->inventory_digest, NULL);
    json_decref(host->problems);
    host->problems = NULL;
    changed_host(scheduler, host);
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        device->missing = true;
        device->strays = 0;
        changed_device(scheduler, device);
        pools_place_device(scheduler, device);
    }
    while (host->attempts.count)
        attempts_lose(scheduler, host->attempts.items[0], reason, now);
    attempts_dispatch(scheduler, now);
}

/* ---- Which devices are the offer's ---- */

/* A model is declared as people say it: "H100" for "NVIDIA H100 80GB HBM3". */
static bool is_of_kind(const json_t *attrs, const json_t *declared)
{
    char *model = text_lower(mem_strdup(json_get_text_or(attrs, "model", "")));
    char *part = text_lower(mem_strdup(json_get_text_or(declared, "model", "")));
    bool is = strstr(model, part) &&
              text_equal(json_get_text(attrs, "type"), json_get_text(declared, "type")) &&
              text_equal(json_get_text(attrs, "platform"), json_get_text(declared, "platform"));
    free(model);
    free(part);
    return is;
}

static json_t *with_labels(const json_t *entry, json_t *declared)
{
    json_t *copy = json_deep_copy(entry);
    const char *key;
    json_t *value;
    json_object_foreach (declared, key, value) {
        if (!attribute_find(key))
            json_object_set(json_object_get(copy, "attrs"), key, value);
    }
    return copy;
}

static char *describe_other_kinds(const json_t *inventory)
{
    const json_t *entries = json_object_get(inventory, "devices");
    const json_t *problem = json_array_get(json_object_get(inventory, "problems"), 0);
    const json_t *other = NULL;
    for (size_t i = 0; !other && i < json_array_size(entries); i++) {
        if (json_get_int(json_array_get(entries, i), "slots"))
            other = json_object_get(json_array_get(entries, i), "attrs");
    }
    struct buffer text = {0};
    buffer_add(&text, "has no device of the pool's kind");
    if (other)
        buffer_printf(&text, ", but %s (%s, %s)", device_name(other),
                      json_get_text_or(other, "type", "-"),
                      json_get_text_or(other, "platform", "-"));
    if (problem)
        buffer_printf(&text, " (%s)", json_get_text_or(problem, "message", ""));
    buffer_add(&text, "; check the pool's device, and the --gres among its options");
    return buffer_take(&text);
}

static json_t *choose_entries(struct host *host, const json_t *inventory)
{
    const struct allocation_spec *terms = host->pool->terms;
    const json_t *entries = json_object_get(inventory, "devices");
    json_t *chosen = json_array();
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (is_of_kind(json_object_get(entry, "attrs"), terms->attrs) && ++count <= terms->devices)
            json_array_append_new(chosen, with_labels(entry, terms->attrs));
    }
    /* Some of them would be other people's, and nothing says which. */
    bool too_many = count > terms->devices && device_is_hardware(terms->attrs);
    if (too_many)
        json_array_clear(chosen);
    free(host->refusal);
    host->refusal = too_many
                        ? mem_printf("shows %" PRId64 " cards where the pool has devices: %" PRId64
                                     "; make that agree with the --gres among its options",
                                     count, terms->devices)
                    : !count ? describe_other_kinds(inventory)
                             : NULL;
    return chosen;
}

/* ---- Moving a device ---- */

static void move_device(struct scheduler *scheduler, struct device *device, struct host *to,
                        struct instant now)
{
    struct host *from = device->host;
    for (size_t i = from->attempts.count; i-- > 0;) {
        struct attempt *attempt = from->attempts.items[i];
        if (attempt->device == device || vec_contains(&attempt->companions, device)) {
            attempts_lose(scheduler, attempt, "Slurm gave its device to another allocation.", now);
            changed_desired_state(scheduler, from);
        }
    }
    if (device->reserved_for)
        gangs_release(scheduler, device->reserved_for);
    vec_remove(&from->devices, device);
    vec_push(&to->devices, device);
    device->host = device->order.host = to;
}

/* A card is in one allocation, so the newest has it. A processor is in all of them at once. */
static void claim_device(struct scheduler *scheduler, struct host *host, const char *key, struct instant now)
{
    const struct host *other;
    for (int64_t number = 1;
         !fleet_find_device(host, key) && (other = host_of(scheduler, host->node, number)); number++) {
        struct device *device = other->node ? fleet_find_device(other, key) : NULL;
        if (device && (device->missing || device_is_hardware(device->attrs)))
            move_device(scheduler, device, host, now);
    }
}

void ephemeral_hosts_apply_inventory(struct scheduler *scheduler, struct host *host, const json_t *inventory,
                            const char *digest, struct instant now)
{
    json_t *entries = choose_entries(host, inventory);
    if (host->refusal)
        terms_dismiss(scheduler, host);
    else
        elastic_pool_learn(scheduler, host->pool, json_object_get(json_array_get(entries, 0), "attrs"));
    for (size_t i = 0; i < json_array_size(entries); i++)
        claim_device(scheduler, host, json_get_text(json_array_get(entries, i), "key"), now);

    json_t *screened = json_copy((json_t *)inventory);
    json_object_set_new(screened, "devices", entries);
    stocktaking_apply_inventory(scheduler, host, screened, digest);
    json_decref(screened);
}
