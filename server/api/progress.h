/* Answers GET /runs/ID?since=POSITION for a run that is not done. */
#pragma once

#include "server/api/context.h"

void progress_reply(struct http_request *request, const struct run *run);
