#include "common/os/log.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/util/text.h"

/*
 * Log collectors split a longer line, and its remainder would look like a separate message. The
 * limit also keeps a line within the size that Linux writes to a pipe atomically.
 */
#define TEXT_LIMIT 4000

enum log_level log_level = LOG_LEVEL_INFO;

static const char *log_program = "ci-farm";
static bool to_journal;

/* Child processes inherit JOURNAL_STREAM, so it counts only if it names our standard error. */
static bool stderr_is_journal(void)
{
    struct stat stream;
    if (fstat(STDERR_FILENO, &stream) != 0)
        return false;
    char name[48];
    snprintf(name, sizeof(name), "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return text_equal(getenv("JOURNAL_STREAM"), name);
}

void log_init(const char *program)
{
    log_program = program;
    to_journal = stderr_is_journal();
}

bool log_set_level(const char *name, struct error *error)
{
    static const char *const names[] = {"error", "warning", "info", "debug", NULL};
    int level = text_index(names, name);
    if (level < 0)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a log level; use error, warning, info or debug", name);
    log_level = (enum log_level)level;
    return true;
}

static void write_line(int priority, const char *level, const char *format, va_list arguments)
{
    char *text = mem_vprintf(format, arguments);
    char *line = text_printable(text);
    int length = (int)text_truncated_length(line, TEXT_LIMIT);
    const char *cut = line[length] ? "..." : "";
    if (to_journal) {
        fprintf(stderr, "<%d>%.*s%s\n", priority, length, line, cut);
    } else {
        char stamp[32];
        struct tm parts;
        time_t now = time(NULL);
        strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
        fprintf(stderr, "%s %s: %s%.*s%s\n", stamp, log_program, level, length, line, cut);
    }
    free(line);
    free(text);
}

void log_write_debug(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_DEBUG, "debug: ", format, arguments);
    va_end(arguments);
}

void log_info(const char *format, ...)
{
    if (log_level < LOG_LEVEL_INFO)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_INFO, "", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    if (log_level < LOG_LEVEL_WARNING)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_WARNING, "warning: ", format, arguments);
    va_end(arguments);
}

void log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_ERR, "error: ", format, arguments);
    va_end(arguments);
}

void log_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_CRIT, "fatal: ", format, arguments);
    va_end(arguments);
    _exit(EXIT_NO_ANSWER);
}

enum exit_status log_report_error(const struct error *error, const char *program)
{
    if (to_journal)
        log_error("%s", error->message);
    else
        fprintf(stderr, "%s: %s\n", program, error->message);
    bool no_answer = error->code == ERROR_UNREACHABLE || error->code == ERROR_REFUSED;
    return no_answer ? EXIT_NO_ANSWER : EXIT_BAD_INPUT;
}
