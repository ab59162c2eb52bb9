#include "agent/devices/inventory_refresh.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/loop.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define STAMP_INTERVAL (5 * SECOND)
#define CALM_DOUBLINGS 6
/* After a new problem, which at boot is often a driver that is not ready yet. It then doubles. */
#define SECOND_LOOK (5 * SECOND)

/* Every installer runs ldconfig or replaces files, and a module that is reloaded is a new folder.
 */
static struct digest stamp_drivers(void)
{
    static const char *const fixed[] = {"/etc/ld.so.cache", "/sys/module/nvidia",
                                        "/sys/module/amdgpu", "/etc/OpenCL/vendors"};
    static const char *const lists[] = {"LD_LIBRARY_PATH", "OCL_ICD_VENDORS"};
    struct strings paths = {0};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        strings_add(&paths, fixed[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        const char *list = getenv(lists[i]);
        strings_split(&paths, list ? list : "", ':');
    }

    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < paths.count; i++) {
        uv_fs_t request;
        bool exists = uv_fs_stat(NULL, &request, paths.items[i], NULL) == 0;
        /* The times of a folder in /sys move whenever the kernel drops it from its cache. */
        bool dated = exists && !text_starts_with(paths.items[i], "/sys/");
        int64_t marks[] = {exists ? (int64_t)request.statbuf.st_ino : 0,
                           dated ? request.statbuf.st_mtim.tv_sec : 0,
                           dated ? request.statbuf.st_mtim.tv_nsec : 0};
        uv_fs_req_cleanup(&request);
        hasher_add(&hasher, marks, sizeof(marks));
    }
    strings_free(&paths);
    return hasher_finish(&hasher);
}

static int64_t pause_after(struct inventory_refresh *stock, const json_t *inventory)
{
    size_t count = json_array_size(json_object_get(inventory, "devices"));
    if (count > stock->most_devices)
        stock->most_devices = count;
    bool troubled =
        count < stock->most_devices || json_array_size(json_object_get(inventory, "problems"));
    if (!json_equal(inventory, stock->inventory))
        stock->troubles = 0;
    int64_t pause = SECOND_LOOK << stock->troubles;
    if (!troubled || pause >= stock->interval)
        return stock->interval;
    stock->troubles++;
    return pause;
}

static bool is_current(const struct digest *stamp)
{
    return text_equal(stamp_drivers().hex, stamp->hex);
}

/* A folder of libraries may change all day without any driver changing. */
static void weigh_stamp(struct inventory_refresh *stock, const json_t *inventory)
{
    if (!json_equal(inventory, stock->inventory) ||
        text_equal(stock->stamp.hex, stock->next_stamp.hex))
        stock->false_alarms = 0;
    else if (stock->false_alarms < CALM_DOUBLINGS)
        stock->false_alarms++;
    stock->calm_until =
        stock->false_alarms ? clock_monotonic() + (STAMP_INTERVAL << stock->false_alarms) : 0;
}

static void on_taken(json_t *inventory, void *context)
{
    struct inventory_refresh *stock = context;
    int64_t pause = stock->wanted_again ? 0 : pause_after(stock, inventory);
    weigh_stamp(stock, inventory);
    json_decref(stock->inventory);
    stock->inventory = inventory;
    stock->count++;
    stock->stamp = stock->next_stamp;
    stock->taking = stock->wanted_again = false;
    stock->due = clock_monotonic() + pause;
    timer_start(stock->timer, pause < STAMP_INTERVAL ? pause : STAMP_INTERVAL);
    stock->request.done(inventory, stock->request.context);
}

void inventory_refresh_now(struct inventory_refresh *stock)
{
    stock->wanted_again = stock->taking;
    if (stock->taking || stock->stopped)
        return;
    struct inventory_request request = stock->request;
    request.done = on_taken;
    request.context = stock;
    stock->taking = true;
    stock->next_stamp = stamp_drivers();
    timer_stop(stock->timer);
    inventory_take(&request);
}

int64_t inventory_refresh_if_stale(struct inventory_refresh *stock)
{
    if (is_current(&stock->stamp))
        return stock->count;
    bool must_follow = stock->taking && !is_current(&stock->next_stamp);
    if (!stock->taking || must_follow)
        inventory_refresh_now(stock);
    return stock->count + 1 + must_follow;
}

static void on_timer(void *context)
{
    struct inventory_refresh *stock = context;
    int64_t now = clock_monotonic();
    int64_t left = stock->due - now;
    bool stale = !is_current(&stock->stamp);
    if (!stale && now >= stock->calm_until)
        stock->false_alarms = 0;
    if (left <= 0 || (stale && now >= stock->calm_until))
        inventory_refresh_now(stock);
    else
        timer_start(stock->timer, left < STAMP_INTERVAL ? left : STAMP_INTERVAL);
}

void inventory_refresh_start(struct inventory_refresh *stock)
{
    stock->timer = timer_open(stock->request.loop, on_timer, stock);
    inventory_refresh_now(stock);
}

void inventory_refresh_close(struct inventory_refresh *stock)
{
    timer_close(&stock->timer);
    json_decref(stock->inventory);
}
