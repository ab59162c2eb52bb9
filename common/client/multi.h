/* Runs libcurl transfers on a libuv loop, through libcurl's multi interface. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

struct multi;

/* finished is called when a transfer ends. It must remove the transfer with multi_remove(). */
struct multi *multi_open(uv_loop_t *loop, void (*finished)(CURL *transfer, CURLcode result));
void multi_add(struct multi *multi, CURL *transfer);
void multi_remove(struct multi *multi, CURL *transfer);
/* Remove every transfer first. Do not call it from the finished callback. */
void multi_close(struct multi *multi);
