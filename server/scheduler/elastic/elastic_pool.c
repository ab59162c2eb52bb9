#include "server/scheduler/elastic/elastic_pool.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/inventory_sync.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/runs/late_expansion.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/queue_index.h"

struct elastic_pool *elastic_pool_get(struct scheduler *scheduler, const char *name)
{
    struct elastic_pool *offer = map_get(&scheduler->offers, name);
    if (!offer) {
        offer = mem_alloc(sizeof(*offer));
        offer->name = mem_strdup(name);
        map_put(&scheduler->offers, name, offer);
    }
    return offer;
}

static void free_offer(void *entity)
{
    struct elastic_pool *offer = entity;
    free(offer->name);
    free(offer->status);
    free(offer);
}

void elastic_pool_free(struct scheduler *scheduler)
{
    map_free(&scheduler->offers, free_offer);
}

/* ---- The stand-in ---- */

struct device *placeholder_of_pool(const struct elastic_pool *offer)
{
    return offer->host->devices.items[0];
}

bool placeholder_is_device(const struct device *device)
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
        return selector_matches_json(selector, device->attrs);
    bool holds = selector->admits_hosts || !device_is_host(device->attrs);
    for (size_t i = 0; holds && i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        holds = selector_term_matches_json(term, device->attrs);
        if (!text_equal(term->key, "id") && !text_equal(term->key, "host"))
            continue;
        bool of_stand_in = selector_term_matches_json(term, placeholder_or_self(device)->attrs);
        holds = term->op == SELECTOR_NOT_EQUAL ? holds && of_stand_in : holds || of_stand_in;
    }
    return holds;
}

/* The digest is that of the declaration. */
static void describe(struct scheduler *scheduler, const struct elastic_pool *offer, json_t *attrs, int64_t slots,
                     const char *digest)
{
    int64_t revision = offer->host->devices.count ? placeholder_of_pool(offer)->revision : 0;
    json_t *inventory = json_pack("{s:[{s:s,s:I,s:O}]}", "devices", "key", "stand-in", "slots",
                                  (json_int_t)slots, "attrs", attrs);
    char *kept = mem_strdup(digest);
    stocktaking_apply_inventory(scheduler, offer->host, inventory, kept);
    free(kept);
    json_decref(inventory);

    for (size_t i = 0; placeholder_of_pool(offer)->revision != revision && i < scheduler->hosts.count; i++) {
        const struct host *host = scheduler->hosts.items[i];
        for (size_t j = 0; host->node && host->pool == offer && j < host->devices.count; j++)
            pools_place_device(scheduler, host->devices.items[j]);
    }
}

static bool add_host(struct scheduler *scheduler, struct elastic_pool *offer, struct error *error)
{
    char *name = mem_printf("slurm:%s", offer->name);
    if (map_get(&scheduler->hosts_by_name, name))
        error_set(error, ERROR_CONFLICT, "an agent is named '%s' already; rename the pool", name);
    else
        offer->host = scheduler_enroll(scheduler, name, error);
    free(name);
    if (offer->host)
        offer->host->pool = offer;
    return offer->host != NULL;
}

struct elastic_pool *elastic_pool_declare(struct scheduler *scheduler, const char *name, const struct allocation_spec *terms,
                             struct instant now, struct error *error)
{
    struct elastic_pool *offer = elastic_pool_get(scheduler, name);
    if (!offer->host && !add_host(scheduler, offer, error))
        return NULL;
    offer->terms = terms;
    char *text = mem_check(json_dumps(terms->attrs, JSON_COMPACT | JSON_SORT_KEYS));
    struct digest digest = digest_of(text, strlen(text));
    free(text);
    bool is_known = text_equal(offer->host->inventory_digest, digest.hex);
    describe(scheduler, offer, is_known ? placeholder_of_pool(offer)->attrs : terms->attrs, terms->devices,
             digest.hex);
    late_expansion_update(scheduler, now);
    return offer;
}

void elastic_pool_withdraw_undeclared(struct scheduler *scheduler)
{
    struct map_cursor cursor = {0};
    for (const struct elastic_pool *offer; (offer = map_next(&scheduler->offers, &cursor));) {
        if (!offer->terms && offer->host && placeholder_of_pool(offer)->slots)
            describe(scheduler, offer, placeholder_of_pool(offer)->attrs, 0, offer->host->inventory_digest);
    }
}

void elastic_pool_learn(struct scheduler *scheduler, struct elastic_pool *offer, const json_t *attrs)
{
    json_t *shared = json_copy((json_t *)attrs);
    json_object_del(shared, "uuid");
    json_object_del(shared, "pci");
    describe(scheduler, offer, shared, offer->terms->devices, offer->host->inventory_digest);
    json_decref(shared);
}

/* ---- Demand ---- */

int64_t elastic_pool_demand(const struct elastic_pool *offer)
{
    const struct allocation_spec *terms = offer->terms;
    const struct device *stand_in = placeholder_of_pool(offer);
    int64_t devices = 0;
    for (size_t i = 0; !device_state_admin(stand_in)->kind && i < stand_in->memberships.count; i++) {
        const struct group *group = ((struct membership *)stand_in->memberships.items[i])->group;
        for (size_t j = 0; j < group->lanes.count; j++) {
            const struct lane *lane = group->lanes.items[j];
            if (gangs_size(group->pool, stand_in, lane->devices) == lane->devices &&
                terms_span(pools_first_job(lane)->suite) <= terms->span)
                devices += (int64_t)lane->jobs.nodes.count *
                           (terms->one_job ? terms->devices : lane->devices);
        }
    }
    return (devices + terms->devices - 1) / terms->devices;
}
