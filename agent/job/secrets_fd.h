/*
 * How secrets and the git credential travel from the agent to a supervisor, and on to its helpers:
 * as JSON in a file that has no name, and on Linux no place on a disk either.
 */
#pragma once

#include "common/util/json.h"

/* Its keys, which are also those of an assignment as the server sends it. */
#define POUCH_SECRETS "secrets"
#define POUCH_GIT_CREDENTIAL "git_credential"

/* Moves both out of an assignment. Returns NULL if it has neither. */
json_t *pouch_take(json_t *assignment);

/* Fails if one of the names, an array or NULL, has no secret: it was removed while the job waited.
 */
bool pouch_check(const json_t *pouch, const json_t *names, struct error *error);

/* Returns a descriptor at the start of such a file, or -1. folder is for systems that need one. */
int pouch_seal(const json_t *pouch, const char *folder, struct error *error);
/* Reads the file and empties it. Returns NULL if it is empty, or if fd is negative. */
json_t *pouch_open(int fd);
