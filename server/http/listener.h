/* The listening socket. */
#pragma once

#include "common/util/error.h"

struct listener {
    int fd;
    char url[320]; /* by which this machine reaches it, with the port that was really bound */
    bool loopback;
};

enum transport {
    TRANSPORT_LOCAL, /* plain HTTP, and so on loopback alone */
    TRANSPORT_PLAIN,
    TRANSPORT_TLS,
};

/* address is HOST:PORT, [HOST]:PORT, or :PORT for every interface. Port 0 takes a free one. */
bool listener_open(struct listener *listener, const char *address, enum transport transport,
                   struct error *error);
