#include "common/client/multi.h"

#include <stdlib.h>

#include "common/os/loop.h"
#include "common/util/mem.h"

struct multi {
    uv_loop_t *loop;
    CURLM *curl;
    struct timer *timer;
    void (*finished)(CURL *transfer, CURLcode result);
};

static void advance(struct multi *multi, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(multi->curl, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->curl, &count));) {
        if (message->msg == CURLMSG_DONE)
            multi->finished(message->easy_handle, message->data.result);
    }
}

static void on_ready(int fd, int events, void *context)
{
    advance(context, fd,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(void *context)
{
    advance(context, CURL_SOCKET_TIMEOUT, 0);
}

static int change_socket(CURL *transfer, curl_socket_t socket, int what, void *context,
                         void *socket_context)
{
    (void)transfer;
    struct multi *multi = context;
    struct watch *watch = socket_context;
    if (what == CURL_POLL_REMOVE) {
        watch_close(&watch);
        return 0;
    }
    if (!watch) {
        watch = watch_open(multi->loop, socket, on_ready, multi);
        curl_multi_assign(multi->curl, socket, watch);
    }
    watch_for(watch,
              (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0));
    return 0;
}

static int change_timeout(CURLM *curl, long milliseconds, void *context)
{
    (void)curl;
    struct multi *multi = context;
    if (milliseconds < 0)
        timer_stop(multi->timer);
    else
        timer_start(multi->timer, milliseconds);
    return 0;
}

struct multi *multi_open(uv_loop_t *loop, void (*finished)(CURL *transfer, CURLcode result))
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct multi *multi = mem_alloc(sizeof(*multi));
    multi->loop = loop;
    multi->finished = finished;
    multi->timer = timer_open(loop, on_timeout, multi);
    multi->curl = mem_check(curl_multi_init());
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETFUNCTION, change_socket);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERFUNCTION, change_timeout);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_MAXCONNECTS, 16L);
    return multi;
}

void multi_add(struct multi *multi, CURL *transfer)
{
    curl_multi_add_handle(multi->curl, transfer);
}

void multi_remove(struct multi *multi, CURL *transfer)
{
    curl_multi_remove_handle(multi->curl, transfer);
}

void multi_close(struct multi *multi)
{
    curl_multi_cleanup(multi->curl);
    timer_close(&multi->timer);
    free(multi);
    curl_global_cleanup();
}
