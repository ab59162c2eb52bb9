/*
 * The daemons' log. Each message is written to standard error as exactly one line, whatever its
 * text contains. The functions are safe to call from any thread.
 *
 * If standard error is systemd's journal, which records the time and the program's name itself,
 * each line starts with its syslog priority instead.
 */
#pragma once

#include <stdbool.h>

#include "common/util/error.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

/* The most detailed level that is written. Change it with log_set_level(). */
extern enum log_level log_level;

/* Call these two before any thread starts. The program's name is not copied. */
void log_init(const char *program);
/* The name is "error", "warning", "info" (the default) or "debug". */
bool log_set_level(const char *name, struct error *error);

/* Test this before doing any work that only serves a debug message. */
static inline bool log_debug_enabled(void)
{
    return log_level >= LOG_LEVEL_DEBUG;
}

/* Takes a printf format. The arguments are not evaluated unless debug messages are enabled. */
#define log_debug(...) (log_debug_enabled() ? log_write_debug(__VA_ARGS__) : (void)0)
void log_write_debug(const char *format, ...) PRINTF_LIKE(1);

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);
/* Logs and exits without cleaning up. Use it when memory and disk may no longer agree. */
_Noreturn void log_fatal(const char *format, ...) PRINTF_LIKE(1);

/* Prints "PROGRAM: message" on standard error. Returns the exit status for the error's code. */
enum exit_status log_report_error(const struct error *error, const char *program);
