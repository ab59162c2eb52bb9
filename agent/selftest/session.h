/* What is done on a device, whichever runner reaches it. Errors are as runner.h says. */
#pragma once

#include "agent/devices/backends/runner.h"

/* Opens the device and compiles the program. Whatever the result, free(session->state) is due. */
bool session_open(struct session *session, const struct runner *runner, const char *program,
                  struct buffer *build_log, struct error *error);

/* Fills in all of a launch but its memory. groups is as in a workload. */
bool session_prepare_launch(const struct session *session, const char *kernel, uint32_t count,
                  uint32_t groups, struct launch *launch, struct error *error);
/* bulk_size in whole words, and never so little that a test of it would be empty. */
size_t session_bulk_words(const struct session *session);

bool session_test_workload(const struct session *session, const struct workload *workload,
                           uint64_t seed, struct error *error);
/* Has every bit of a large buffer hold both 0 and 1, as the device reads and inverts it. */
bool session_test_memory(const struct session *session, uint64_t seed, struct error *error);
