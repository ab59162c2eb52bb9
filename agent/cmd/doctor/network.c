/*
 * One request with the agent's settings, read as the stages that it went through. libcurl alone
 * knows which proxy applies, so it is watched, and nothing here dials by itself.
 */
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "agent/cmd/doctor/checks.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define CONNECT_SECONDS 10L
#define ANSWER_SECONDS 20L
#define ANSWER_LIMIT (64 * KIB)

struct trip {
    struct checkup *checkup;
    const char *url;
    const struct trust *trust;
    char *host;
    char *port;
    const char *proxy_variable; /* NULL unless one was used */

    CURLcode result;
    char failure[CURL_ERROR_SIZE];
    char dialled[NI_MAXHOST]; /* the last address; empty if it found none */
    char dialled_port[NI_MAXSERV];
    bool connected;
    long system_error;
    long tunnel_status;
    long status;
    struct buffer answer;
};

/* ---- The request ---- */

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct trip *trip = context;
    getnameinfo(&address->addr, address->addrlen, trip->dialled, sizeof(trip->dialled),
                trip->dialled_port, sizeof(trip->dialled_port), NI_NUMERICHOST | NI_NUMERICSERV);
    return socket(address->family, address->socktype, address->protocol);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    if (answer->length < ANSWER_LIMIT)
        buffer_append(answer, bytes, size * count);
    return size * count;
}

/* In libcurl's order. Its value may hold a password, so only its name is ever shown. */
static const char *find_proxy_variable(const char *url)
{
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    const char *const *name = text_starts_with(url, "https://") ? secure : plain;
    for (; *name && !url_is_loopback(url); name++) {
        const char *value = getenv(*name);
        if (value && *value)
            return *name;
    }
    return NULL;
}

static void travel(struct trip *trip)
{
    CURL *transfer = mem_check(curl_easy_init());
    char *url = mem_printf("%s/healthz", trip->url);
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETDATA, trip);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &trip->answer);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, trip->failure);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, ANSWER_SECONDS);
    if (url_is_loopback(url))
        curl_easy_setopt(transfer, CURLOPT_NOPROXY, "*");
    trust_apply(trip->trust, transfer);
    trip->result = curl_easy_perform(transfer);

    curl_off_t connect_time = 0;
    curl_easy_getinfo(transfer, CURLINFO_CONNECT_TIME_T, &connect_time);
    curl_easy_getinfo(transfer, CURLINFO_OS_ERRNO, &trip->system_error);
    curl_easy_getinfo(transfer, CURLINFO_HTTP_CONNECTCODE, &trip->tunnel_status);
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &trip->status);
    curl_easy_cleanup(transfer);
    free(url);

    /* Some versions count a connection's time only once TLS has succeeded. */
    trip->connected = connect_time || trip->tunnel_status ||
                      (*trip->dialled && trip->result != CURLE_COULDNT_CONNECT &&
                       trip->result != CURLE_OPERATION_TIMEDOUT);
    if (!*trip->failure)
        text_copy_truncated(trip->failure, sizeof(trip->failure), curl_easy_strerror(trip->result));
    if (trip->tunnel_status || (*trip->dialled ? !text_equal(trip->dialled_port, trip->port)
                                               : trip->result != CURLE_COULDNT_RESOLVE_HOST &&
                                                     trip->result != CURLE_OPERATION_TIMEDOUT))
        trip->proxy_variable = find_proxy_variable(trip->url);
}

/* ---- Its stages. Each returns whether the next was reached. ---- */

static const char *why_unconnected(const struct trip *trip)
{
    return trip->system_error ? strerror((int)trip->system_error) : "it does not answer";
}

static bool check_proxy(const struct trip *trip)
{
    bool is_refused = trip->tunnel_status ? trip->tunnel_status / 100 != 2 : trip->status == 407;
    long status = trip->tunnel_status ? trip->tunnel_status : trip->status;
    if (!*trip->dialled)
        checkup_add(trip->checkup, "proxy", CHECKUP_FAULT,
                    "the proxy in %s cannot be found; mend that variable, or add %s to no_proxy",
                    trip->proxy_variable, trip->host);
    else if (!trip->connected)
        checkup_add(trip->checkup, "proxy", CHECKUP_FAULT,
                    "cannot connect to the proxy at %s port %s: %s; mend %s, or add %s to no_proxy",
                    trip->dialled, trip->dialled_port, why_unconnected(trip), trip->proxy_variable,
                    trip->host);
    else if (status == 407)
        checkup_add(trip->checkup, "proxy", CHECKUP_FAULT,
                    "the proxy wants a user and a password; put them in the URL in %s",
                    trip->proxy_variable);
    else if (is_refused)
        checkup_add(trip->checkup, "proxy", CHECKUP_FAULT,
                    "the proxy gave status %ld for %s port %s; have it allow that name and port, "
                    "or add %s to no_proxy",
                    status, trip->host, trip->port, trip->host);
    else
        checkup_add(trip->checkup, "proxy", CHECKUP_OK, "connected to %s port %s, as %s says",
                    trip->dialled, trip->dialled_port, trip->proxy_variable);
    return trip->connected && !is_refused;
}

static bool check_lookup(const struct trip *trip)
{
    if (*trip->dialled)
        checkup_add(trip->checkup, "name lookup", CHECKUP_OK, "%s is %s", trip->host,
                    trip->dialled);
    else
        checkup_add(trip->checkup, "name lookup", CHECKUP_FAULT,
                    "no address was found for %s; check its spelling and this machine's DNS, or "
                    "add it to /etc/hosts",
                    trip->host);
    return *trip->dialled;
}

static bool check_connection(const struct trip *trip)
{
    if (trip->connected)
        checkup_add(trip->checkup, "connection", CHECKUP_OK, "port %s is open, with no proxy",
                    trip->port);
    else
        checkup_add(trip->checkup, "connection", CHECKUP_FAULT,
                    "cannot connect to port %s: %s; check that ci-server is running, that its "
                    "--listen has this address and port, and that no firewall is between",
                    trip->port, why_unconnected(trip));
    return trip->connected;
}

static bool check_tls(const struct trip *trip)
{
    struct error error;
    if (!text_starts_with(trip->url, "https://")) {
        if (!url_is_loopback(trip->url))
            checkup_add(trip->checkup, "TLS", CHECKUP_WARNING,
                        "tokens and secrets cross the network unencrypted; start the server with "
                        "--self-signed, and use https://");
        return true;
    }
    if (trust_explain(trip->url, trip->result, trip->failure, &error))
        return checkup_fault(trip->checkup, "TLS", error.message, "mend 'ca' or 'fingerprint'");
    if (trip->result != CURLE_OK && !trip->status) {
        checkup_add(trip->checkup, "TLS", CHECKUP_FAULT,
                    "no answer came over TLS (%s); check that this port has HTTPS, and not HTTP",
                    trip->failure);
        return false;
    }
    checkup_add(trip->checkup, "TLS", CHECKUP_OK, "the server is known by %s",
                trip->trust->fingerprint ? "its fingerprint"
                : trip->trust->ca        ? "the authority in 'ca'"
                                         : "the system's authorities");
    return true;
}

static bool check_answer(const struct trip *trip)
{
    json_t *json = json_loadb(buffer_text(&trip->answer), trip->answer.length, 0, NULL);
    bool ok = trip->status == 200 && text_equal(json_get_text(json, "status"), "ok");
    json_decref(json);
    if (ok)
        checkup_add(trip->checkup, "server", CHECKUP_OK, "ci-server answers at %s", trip->url);
    else if (trip->result != CURLE_OK)
        checkup_add(trip->checkup, "server", CHECKUP_FAULT,
                    "%s gave no answer (%s); check the URL (http or https), and the server's log",
                    trip->url, trip->failure);
    else
        checkup_add(trip->checkup, "server", CHECKUP_FAULT,
                    "%s answered with status %ld, and not as ci-server does; check the URL, and "
                    "that ci-server is running behind any proxy",
                    trip->url, trip->status);
    return ok;
}

bool doctor_check_route(struct checkup *checkup, const char *url, const struct trust *trust)
{
    struct trip trip = {checkup, url, trust};
    trip.host = web_url_host(url);
    trip.port = web_url_port(url);
    travel(&trip);
    bool ok = (trip.proxy_variable ? check_proxy(&trip)
                                   : check_lookup(&trip) && check_connection(&trip)) &&
              check_tls(&trip) && check_answer(&trip);
    free(trip.host);
    free(trip.port);
    buffer_free(&trip.answer);
    return ok;
}
