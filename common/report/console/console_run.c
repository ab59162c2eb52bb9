#include "common/report/console/console_run.h"

#include <stdarg.h>

struct line console_run_unindent(const struct console_run *run, const struct line *line)
{
    struct line inner = *line;
    size_t indent = (size_t)(line->body - line->text);
    size_t margin = indent < run->margin ? indent : run->margin;
    inner.text += margin;
    inner.length -= margin;
    return inner;
}

void console_run_add_unrun(struct console_run *run, int64_t count)
{
    if (count > 0)
        run->unrun += count < RESULT_LIMIT ? count : RESULT_LIMIT;
}

void console_run_set_incomplete(struct console_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!run->incomplete_reason)
        run->incomplete_reason = mem_vprintf(format, arguments);
    va_end(arguments);
}

void console_run_set_stopped(struct console_run *run, const char *runner)
{
    for (size_t i = 0; i < run->list.entries.count; i++) {
        const struct result_entry *entry = result_list_at(&run->list, i);
        if (entry->mark == MARK_OPEN)
            console_run_set_incomplete(run, "%s stopped in the middle of %.200s", runner,
                                       entry->result.name ? entry->result.name : "a test");
    }
    console_run_set_incomplete(run, "%s stopped before its summary", runner);
}
