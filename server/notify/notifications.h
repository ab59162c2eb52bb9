/* What others are told: commit statuses and announcements, added to the outbox. */
#pragma once

#include "server/notify/outbox.h"
#include "server/triggers/automation.h"

/* Part of outbound_open(). */
bool notices_open(struct outbound *outbound, const struct data_folder *data, struct error *error);

/* For runs that began or ended, and devices' events. Call it before the effects are committed. */
void notices_for_effects(struct outbound *outbound, const struct scheduler_effects *effects);
/* For a trigger that has no run. VERDICT_NONE is pending. */
void notices_for_trigger(struct outbound *outbound, const struct registration *project,
                         const json_t *trigger, enum verdict verdict, const char *description);

/* Its context is the struct outbound. */
outbox_writer notices_write;
