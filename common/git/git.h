/* Runs git and blocks until it exits. This is for programs that have no libuv loop. */
#pragma once

#include "common/git/git_command.h"

/*
 * On failure, the message is git's own and the code is inferred from it: ERROR_NOT_FOUND for a
 * missing revision, ERROR_REFUSED for a repository that is missing or forbidden, ERROR_UNREACHABLE
 * for a network failure, and otherwise ERROR_SYSTEM.
 */
bool git_run(const struct git_call *call, struct error *error);
