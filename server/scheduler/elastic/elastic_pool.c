#include "server/scheduler/elastic/elastic_pool.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/scheduler/changes.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/gangs.h"
#include "server/scheduler/inventory_sync.h"
#include "server/scheduler/jobs.h"
#include "server/scheduler/late_expansion.h"
#include "server/scheduler/lifetime.h"
#include "server/scheduler/queue_index.h"

struct offer *offers_get(struct farm *farm, const char *name)
{
    struct offer *offer = map_get(&farm->offers, name);
    if (!offer) {
        offer = mem_alloc(sizeof(*offer));
        offer->name = mem_strdup(name);
        map_put(&farm->offers, name, offer);
    }
    return offer;
}

static void free_offer(void *entity)
{
    struct offer *offer = entity;
    free(offer->name);
    free(offer->status);
    free(offer);
}

void offers_free(struct farm *farm)
{
    map_free(&farm->offers, free_offer);
}

/* ---- The stand-in ---- */

struct device *offers_stand_in(const struct offer *offer)
{
    return offer->host->devices.items[0];
}

bool offers_is_stand_in(const struct device *device)
{
    return device->host->offer && !device->host->node;
}

bool offers_is_away(const struct device *device)
{
    return device->host->offer && (!device->host->online || device->missing);
}

const struct device *offers_represent(const struct device *device)
{
    return device->host->offer ? offers_stand_in(device->host->offer) : device;
}

bool offers_match(const struct selector *selector, const struct device *device)
{
    if (!device->host->node)
        return selector_matches(selector, device->attrs);
    bool holds = selector->admits_hosts || !device_is_host(device->attrs);
    for (size_t i = 0; holds && i < selector->count; i++) {
        const struct selector_term *term = &selector->terms[i];
        holds = selector_term_holds(term, device->attrs);
        if (!text_equal(term->key, "id") && !text_equal(term->key, "host"))
            continue;
        bool of_stand_in = selector_term_holds(term, offers_represent(device)->attrs);
        holds = term->op == SELECTOR_NOT_EQUAL ? holds && of_stand_in : holds || of_stand_in;
    }
    return holds;
}

/* The digest is that of the declaration. */
static void describe(struct farm *farm, const struct offer *offer, json_t *attrs, int64_t slots,
                     const char *digest)
{
    int64_t revision = offer->host->devices.count ? offers_stand_in(offer)->revision : 0;
    json_t *inventory = json_pack("{s:[{s:s,s:I,s:O}]}", "devices", "key", "stand-in", "slots",
                                  (json_int_t)slots, "attrs", attrs);
    char *kept = mem_strdup(digest);
    stocktaking_apply_inventory(farm, offer->host, inventory, kept);
    free(kept);
    json_decref(inventory);

    for (size_t i = 0; offers_stand_in(offer)->revision != revision && i < farm->hosts.count; i++) {
        const struct host *host = farm->hosts.items[i];
        for (size_t j = 0; host->node && host->offer == offer && j < host->devices.count; j++)
            pools_place_device(farm, host->devices.items[j]);
    }
}

static bool add_host(struct farm *farm, struct offer *offer, struct error *error)
{
    char *name = mem_printf("slurm:%s", offer->name);
    if (map_get(&farm->hosts_by_name, name))
        error_set(error, ERROR_CONFLICT, "an agent is named '%s' already; rename the pool", name);
    else
        offer->host = farm_enrol(farm, name, error);
    free(name);
    if (offer->host)
        offer->host->offer = offer;
    return offer->host != NULL;
}

struct offer *offers_declare(struct farm *farm, const char *name, const struct offer_terms *terms,
                             struct instant now, struct error *error)
{
    struct offer *offer = offers_get(farm, name);
    if (!offer->host && !add_host(farm, offer, error))
        return NULL;
    offer->terms = terms;
    char *text = mem_check(json_dumps(terms->attrs, JSON_COMPACT | JSON_SORT_KEYS));
    struct digest digest = digest_of(text, strlen(text));
    free(text);
    bool is_known = text_equal(offer->host->inventory_digest, digest.hex);
    describe(farm, offer, is_known ? offers_stand_in(offer)->attrs : terms->attrs, terms->devices,
             digest.hex);
    late_expansion_update(farm, now);
    return offer;
}

void offers_withdraw_undeclared(struct farm *farm)
{
    struct map_cursor cursor = {0};
    for (const struct offer *offer; (offer = map_next(&farm->offers, &cursor));) {
        if (!offer->terms && offer->host && offers_stand_in(offer)->slots)
            describe(farm, offer, offers_stand_in(offer)->attrs, 0, offer->host->inventory_digest);
    }
}

void offers_learn(struct farm *farm, struct offer *offer, const json_t *attrs)
{
    json_t *shared = json_copy((json_t *)attrs);
    json_object_del(shared, "uuid");
    json_object_del(shared, "pci");
    describe(farm, offer, shared, offer->terms->devices, offer->host->inventory_digest);
    json_decref(shared);
}

/* ---- Demand ---- */

int64_t offers_demand(const struct offer *offer)
{
    const struct offer_terms *terms = offer->terms;
    const struct device *stand_in = offers_stand_in(offer);
    int64_t devices = 0;
    for (size_t i = 0; !farm_device_order(stand_in)->kind && i < stand_in->memberships.count; i++) {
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
