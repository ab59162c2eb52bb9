/* Records in scheduler->effects what has to be saved, and which agents have to be told. */
#pragma once

#include "server/scheduler/state/entities.h"

/* An entity is listed only once, however often it changes. */
void effects_save_host(struct scheduler *scheduler, struct host *host);
void effects_save_device(struct scheduler *scheduler, struct device *device);
void effects_save_run(struct scheduler *scheduler, struct run *run);
void effects_save_job(struct scheduler *scheduler, struct job *job);
void effects_save_attempt(struct scheduler *scheduler, struct attempt *attempt);
/* Adds to the device's history. kind must be a static string. text is copied, and may be NULL. */
void effects_add_event(struct scheduler *scheduler, const struct device *device, const char *kind,
                       const char *text);
/* Asks the caller to answer the host's poll, so that its agent gets the current desired state. */
void effects_notify_agent(struct scheduler *scheduler, struct host *host);
