#include "common/os/log.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/util/error.h"
#include "common/util/text.h"

/*
 * Collectors split a long line, and the rest would pass for an event of its own. This also keeps a
 * line within what Linux writes to a pipe in one piece.
 */
#define TEXT_LIMIT 4000

static const char *log_program = "ci-farm";
static bool to_journal;

/* Children inherit the variable, so it counts only if it names this very stream. */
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

bool log_is_journal(void)
{
    return to_journal;
}

static void write_line(int priority, const char *level, const char *format, va_list arguments)
{
    char *text = mem_vprintf(format, arguments);
    char *line = text_printable(text);
    int length = (int)text_cut(line, TEXT_LIMIT);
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

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_INFO, "", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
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
