#include "common/report/console/console_run.h"

#include <stdarg.h>

struct line run_unindented(const struct run *run, const struct line *line)
{
    struct line inner = *line;
    size_t indent = (size_t)(line->body - line->text);
    size_t margin = indent < run->margin ? indent : run->margin;
    inner.text += margin;
    inner.length -= margin;
    return inner;
}

void run_leave_out(struct run *run, int64_t count)
{
    if (count > 0)
        run->unrun += count < RESULT_LIMIT ? count : RESULT_LIMIT;
}

void run_note(struct run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!run->note)
        run->note = mem_vprintf(format, arguments);
    va_end(arguments);
}

void run_note_stop(struct run *run, const char *runner)
{
    for (size_t i = 0; i < run->ledger.entries.count; i++) {
        const struct entry *entry = ledger_at(&run->ledger, i);
        if (entry->mark == MARK_OPEN)
            run_note(run, "%s stopped in the middle of %.200s", runner,
                     entry->result.name ? entry->result.name : "a test");
    }
    run_note(run, "%s stopped before its summary", runner);
}
