#include "server/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/os/file.h"
#include "common/util/text.h"

static bool resolve(const char *address, struct addrinfo **found, struct error *error)
{
    const char *colon = strrchr(address, ':');
    int64_t port = -1;
    if (!colon || strchr(address, '/') || !text_to_int(colon + 1, &port) || port < 0 ||
        port > 65535)
        return error_set(error, ERROR_INVALID,
                         "'%s' is no address to listen on; give --listen as HOST:PORT", address);

    size_t bracket = address[0] == '[' && colon[-1] == ']';
    char *host = mem_strndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(*host ? host : NULL, colon + 1, &hints, found);
    free(host);
    return result == 0 ||
           error_set(error, ERROR_INVALID,
                     "cannot listen on %s: %s; give --listen an address of this machine", address,
                     gai_strerror(result));
}

static bool is_loopback(const struct addrinfo *address)
{
    char host[256] = "";
    getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof(host), NULL, 0, NI_NUMERICHOST);
    return text_starts_with(host, "127.") || text_equal(host, "::1");
}

static void set_url(struct listener *listener, const char *scheme)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    char host[256] = "";
    char port[16] = "";
    getsockname(listener->fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);

    const char *reachable_host = text_equal(host, "0.0.0.0") ? "127.0.0.1"
                                 : text_equal(host, "::")    ? "::1"
                                                             : host;
    snprintf(listener->url, sizeof(listener->url),
             bound.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s", scheme, reachable_host,
             port);
}

bool listener_open(struct listener *listener, const char *address, enum transport transport,
                   struct error *error)
{
    struct addrinfo *found = NULL;
    listener->fd = -1;
    if (!resolve(address, &found, error) || !found)
        return false;
    listener->loopback = is_loopback(found);
    if (transport == TRANSPORT_LOCAL && !listener->loopback) {
        freeaddrinfo(found);
        return error_set(error, ERROR_INVALID,
                         "tokens would reach %s unencrypted; add --self-signed, or give ci-server "
                         "--tls-cert and --tls-key, or behind a TLS proxy add --allow-http",
                         address);
    }

    int on = 1;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (ok) {
        listener->fd = fd;
        set_url(listener, transport == TRANSPORT_TLS ? "https" : "http");
    } else {
        bool taken = errno == EADDRINUSE;
        error_errno(error, "cannot listen on %s", address);
        error_remedy(error, "%schoose another with --listen",
                     taken ? "stop the program that holds the port, or " : "");
        file_close(&fd);
    }
    freeaddrinfo(found);
    return ok;
}
