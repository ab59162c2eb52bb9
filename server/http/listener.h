/* Opens the server's listening socket. */
#pragma once

#include "common/util/error.h"

struct listener {
    int fd;
    char url[320]; /* the server's URL on this machine, with the port that was bound */
    bool loopback;
};

enum transport {
    TRANSPORT_LOCAL, /* plain HTTP, allowed only on a loopback address */
    TRANSPORT_PLAIN,
    TRANSPORT_TLS,
};

/* address is HOST:PORT, [HOST]:PORT, or :PORT for every interface. Port 0 picks a free port. */
bool listener_open(struct listener *listener, const char *address, enum transport transport,
                   struct error *error);
