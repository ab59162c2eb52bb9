/* What others are told: commit statuses and announcements, added to the outbox. */
#pragma once

#include "server/notify/outbox.h"
#include "server/triggers/automation.h"

/* Part of automation_open(). */
bool notices_open(struct automation *automation, const struct data_dir *data, struct error *error);

/* For runs that began or ended, and devices' events. Call it before the effects are committed. */
void notifier_handle_effects(struct automation *automation, const struct scheduler_effects *effects);
/* For a trigger that has no run. VERDICT_NONE is pending. */
void notifier_report_trigger(struct automation *automation, const struct registered_project *project,
                         const json_t *trigger, enum verdict verdict, const char *description);

/* Its context is the struct outbound. */
outbox_writer notices_write;
