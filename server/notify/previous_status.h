/*
 * A forge shows a commit's last status, and a run that was cancelled says nothing of the commit. So
 * its status is amended, as it is about to be sent, to that of another run of the commit if there
 * is one. The letter on disk stays as it was, and a restart looks again.
 */
#pragma once

#include "server/triggers/automation.h"

/* Marks the body of a cancelled run's status. */
void precedent_ask(json_t *status, const struct run *run);
/* Whether the status is ready to go. If it is not, it will be soon. */
bool precedent_apply(const struct automation *automation, const char *project, json_t *status);
