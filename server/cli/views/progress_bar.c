#include "server/cli/views/progress_bar.h"

#include <inttypes.h>

#include "common/util/table.h"
#include "common/util/units.h"

#define MIN_SIZE_SHOWN (16 * MIB)

void progress_bar_update(int64_t done, void *context)
{
    struct progress_bar *bar = context;
    int64_t percent = bar->total >= MIN_SIZE_SHOWN ? done * 100 / bar->total : 0;
    if (percent <= bar->percent_shown || percent > 100)
        return;
    bool redraws = stream_is_terminal(stderr);
    if (redraws || percent / 25 > bar->percent_shown / 25)
        fprintf(stderr, "%s%s: %" PRId64 "%% of %s%s", redraws ? "\r" : "", bar->what, percent,
                units_size(bar->total).text, redraws ? "\033[K" : "\n");
    bar->percent_shown = percent;
    bar->drawn = redraws;
}

void progress_bar_finish(struct progress_bar *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
    bar->drawn = false;
}
