/* The steps that a submission, a retry and a dry run have in common. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Checks run->spec against the devices and drafts its jobs. The caller frees drafts on failure. */
bool submission_draft(struct scheduler *scheduler, struct run *run, struct vec *drafts,
                      struct error *error);
/*
 * If ok is set, takes ownership of the run and the drafts, zeroes spec, of which run->spec is a
 * shallow copy, and returns the run. Otherwise frees the run and the drafts, and returns NULL.
 */
struct run *submission_admit(struct scheduler *scheduler, struct run *run, struct run_spec *spec,
                             struct vec *drafts, bool ok, struct instant now);
void submission_free_drafts(struct vec *drafts);
