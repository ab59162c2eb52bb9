/* Within the doctor: its checks, each of which adds one remark or more. */
#pragma once

#include "agent/agent.h"
#include "agent/cmd/doctor/diagnostics.h"
#include "agent/cmd/local.h"

/* These two want the inventory. The first runs a canary on each device. */
void doctor_check_drivers(struct checkup *checkup, struct local *local, int64_t canary_timeout);
void doctor_check_confinement(struct checkup *checkup, const struct local *local);

/* Of device files. user is the job user, or NULL; name is that of whoever runs jobs. */
void doctor_check_permissions(struct checkup *checkup, const struct job_user *user,
                              const char *name);
void doctor_check_disk(struct checkup *checkup, const struct agent_settings *settings);

/* From the server's name to its answer, without a token. Returns whether all of it works. */
bool doctor_check_route(struct checkup *checkup, const char *url, const struct trust *trust);
void doctor_check_token(struct checkup *checkup, uv_loop_t *loop, const char *url,
                        const struct agent_settings *settings);

/* The account's name, or else its number. For the caller to free. */
char *doctor_user_name(uid_t uid) NEVER_NULL;
