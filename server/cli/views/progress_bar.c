#include "server/cli/views/progress_bar.h"

#include <inttypes.h>

#include "common/util/table.h"
#include "common/util/units.h"

#define WORTH_SHOWING (16 * MIB)

void progress_bar_update(int64_t done, void *context)
{
    struct progress_bar *meter = context;
    int64_t percent = meter->total >= WORTH_SHOWING ? done * 100 / meter->total : 0;
    if (percent <= meter->percent_shown || percent > 100)
        return;
    bool redraws = stream_is_terminal(stderr);
    if (redraws || percent / 25 > meter->percent_shown / 25)
        fprintf(stderr, "%s%s: %" PRId64 "%% of %s%s", redraws ? "\r" : "", meter->what, percent,
                units_size(meter->total).text, redraws ? "\033[K" : "\n");
    meter->percent_shown = percent;
    meter->drawn = redraws;
}

void progress_bar_finish(struct progress_bar *meter)
{
    if (meter->drawn)
        fputs("\r\033[K", stderr);
    meter->drawn = false;
}
