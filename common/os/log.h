/*
 * The daemons' log: one line an event on standard error, whatever the text holds. Safe on any
 * thread. Where standard error is systemd's journal, which adds the time and the program's name
 * itself, a line starts with its priority instead.
 */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

/* Call once, before any thread starts. The name must outlive the process's logging. */
void log_init(const char *program);
bool log_is_journal(void);

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);
/* Logs, then ends the process at once: for faults after which memory and disk may disagree. */
_Noreturn void log_fatal(const char *format, ...) PRINTF_LIKE(1);
