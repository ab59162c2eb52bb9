/*
 * Checks the connection to the server. It makes one request with the agent's settings, and reports
 * each stage that the request reached. Only libcurl knows which proxy applies, so this observes
 * libcurl instead of connecting by itself.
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

struct test_request {
    struct diagnostics *diagnostics;
    const char *url;
    const struct trust *trust;
    char *host;
    char *port;
    const char *proxy_variable; /* NULL unless one was used */

    CURLcode result;
    char failure[CURL_ERROR_SIZE];
    char peer_address[NI_MAXHOST]; /* the last address tried; empty if name lookup failed */
    char peer_port[NI_MAXSERV];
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
    struct test_request *request = context;
    getnameinfo(&address->addr, address->addrlen, request->peer_address,
                sizeof(request->peer_address), request->peer_port, sizeof(request->peer_port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return socket(address->family, address->socktype, address->protocol);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    if (answer->length < ANSWER_LIMIT)
        buffer_append(answer, bytes, size * count);
    return size * count;
}

/*
 * Returns the variable that libcurl would use. Only its name is ever shown, because its value may
 * contain a password.
 */
static const char *find_proxy_variable(const char *url)
{
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    const char *const *name = text_starts_with(url, "https://") ? secure : plain;
    for (; *name && !web_url_is_loopback(url); name++) {
        const char *value = getenv(*name);
        if (value && *value)
            return *name;
    }
    return NULL;
}

static void send_request(struct test_request *request)
{
    CURL *transfer = mem_check(curl_easy_init());
    char *url = mem_printf("%s/healthz", request->url);
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(transfer, CURLOPT_OPENSOCKETDATA, request);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &request->answer);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, request->failure);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT, ANSWER_SECONDS);
    if (web_url_is_loopback(url))
        curl_easy_setopt(transfer, CURLOPT_NOPROXY, "*");
    trust_apply(request->trust, transfer);
    request->result = curl_easy_perform(transfer);

    curl_off_t connect_time = 0;
    curl_easy_getinfo(transfer, CURLINFO_CONNECT_TIME_T, &connect_time);
    curl_easy_getinfo(transfer, CURLINFO_OS_ERRNO, &request->system_error);
    curl_easy_getinfo(transfer, CURLINFO_HTTP_CONNECTCODE, &request->tunnel_status);
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &request->status);
    curl_easy_cleanup(transfer);
    free(url);

    /* Some versions of libcurl set the connect time only after TLS has succeeded. */
    request->connected = connect_time || request->tunnel_status ||
                         (*request->peer_address && request->result != CURLE_COULDNT_CONNECT &&
                          request->result != CURLE_OPERATION_TIMEDOUT);
    if (!*request->failure)
        text_copy_truncated(request->failure, sizeof(request->failure),
                            curl_easy_strerror(request->result));
    if (request->tunnel_status ||
        (*request->peer_address ? !text_equal(request->peer_port, request->port)
                                : request->result != CURLE_COULDNT_RESOLVE_HOST &&
                                      request->result != CURLE_OPERATION_TIMEDOUT))
        request->proxy_variable = find_proxy_variable(request->url);
}

/* ---- The stages. Each check returns whether the request got past its stage. ---- */

static const char *connect_error(const struct test_request *request)
{
    return request->system_error ? strerror((int)request->system_error) : "it does not answer";
}

static bool check_proxy(const struct test_request *request)
{
    bool is_refused =
        request->tunnel_status ? request->tunnel_status / 100 != 2 : request->status == 407;
    long status = request->tunnel_status ? request->tunnel_status : request->status;
    if (!*request->peer_address)
        diagnostics_add(request->diagnostics, "proxy", DIAGNOSTIC_FAULT,
                        "the proxy in %s cannot be found; fix that variable, or add %s to no_proxy",
                        request->proxy_variable, request->host);
    else if (!request->connected)
        diagnostics_add(
            request->diagnostics, "proxy", DIAGNOSTIC_FAULT,
            "cannot connect to the proxy at %s port %s: %s; fix %s, or add %s to no_proxy",
            request->peer_address, request->peer_port, connect_error(request),
            request->proxy_variable, request->host);
    else if (status == 407)
        diagnostics_add(request->diagnostics, "proxy", DIAGNOSTIC_FAULT,
                        "the proxy wants a user and a password; put them in the URL in %s",
                        request->proxy_variable);
    else if (is_refused)
        diagnostics_add(
            request->diagnostics, "proxy", DIAGNOSTIC_FAULT,
            "the proxy gave status %ld for %s port %s; have it allow that name and port, "
            "or add %s to no_proxy",
            status, request->host, request->port, request->host);
    else
        diagnostics_add(request->diagnostics, "proxy", DIAGNOSTIC_OK,
                        "connected to %s port %s, as %s says", request->peer_address,
                        request->peer_port, request->proxy_variable);
    return request->connected && !is_refused;
}

static bool check_lookup(const struct test_request *request)
{
    if (*request->peer_address)
        diagnostics_add(request->diagnostics, "name lookup", DIAGNOSTIC_OK, "%s is %s",
                        request->host, request->peer_address);
    else
        diagnostics_add(
            request->diagnostics, "name lookup", DIAGNOSTIC_FAULT,
            "no address was found for %s; check its spelling and this machine's DNS, or "
            "add it to /etc/hosts",
            request->host);
    return *request->peer_address;
}

static bool check_connection(const struct test_request *request)
{
    if (request->connected)
        diagnostics_add(request->diagnostics, "connection", DIAGNOSTIC_OK,
                        "port %s is open, with no proxy", request->port);
    else
        diagnostics_add(request->diagnostics, "connection", DIAGNOSTIC_FAULT,
                        "cannot connect to port %s: %s; check that ci-server is running, that its "
                        "--listen has this address and port, and that no firewall is between",
                        request->port, connect_error(request));
    return request->connected;
}

static bool check_tls(const struct test_request *request)
{
    struct error error;
    if (!text_starts_with(request->url, "https://")) {
        if (!web_url_is_loopback(request->url))
            diagnostics_add(
                request->diagnostics, "TLS", DIAGNOSTIC_WARNING,
                "tokens and secrets cross the network unencrypted; start the server with "
                "--self-signed, and use https://");
        return true;
    }
    if (trust_explain(request->url, request->result, request->failure, &error))
        return diagnostics_fault(request->diagnostics, "TLS", error.message,
                                 "fix 'ca' or 'fingerprint'");
    if (request->result != CURLE_OK && !request->status) {
        diagnostics_add(
            request->diagnostics, "TLS", DIAGNOSTIC_FAULT,
            "no answer came over TLS (%s); check that this port has HTTPS, and not HTTP",
            request->failure);
        return false;
    }
    diagnostics_add(request->diagnostics, "TLS", DIAGNOSTIC_OK, "the server is known by %s",
                    request->trust->fingerprint ? "its fingerprint"
                    : request->trust->ca        ? "the authority in 'ca'"
                                                : "the system's authorities");
    return true;
}

static bool check_answer(const struct test_request *request)
{
    json_t *json = json_loadb(buffer_text(&request->answer), request->answer.length, 0, NULL);
    bool ok = request->status == 200 && text_equal(json_get_text(json, "status"), "ok");
    json_decref(json);
    if (ok)
        diagnostics_add(request->diagnostics, "server", DIAGNOSTIC_OK, "ci-server answers at %s",
                        request->url);
    else if (request->result != CURLE_OK)
        diagnostics_add(
            request->diagnostics, "server", DIAGNOSTIC_FAULT,
            "%s gave no answer (%s); check the URL (http or https), and the server's log",
            request->url, request->failure);
    else
        diagnostics_add(
            request->diagnostics, "server", DIAGNOSTIC_FAULT,
            "%s answered with status %ld, and not as ci-server does; check the URL, and "
            "that ci-server is running behind any proxy",
            request->url, request->status);
    return ok;
}

bool doctor_check_network(struct diagnostics *diagnostics, const char *url,
                          const struct trust *trust)
{
    struct test_request request = {diagnostics, url, trust};
    request.host = web_url_host(url);
    request.port = web_url_port(url);
    send_request(&request);
    bool ok = (request.proxy_variable ? check_proxy(&request)
                                      : check_lookup(&request) && check_connection(&request)) &&
              check_tls(&request) && check_answer(&request);
    free(request.host);
    free(request.port);
    buffer_free(&request.answer);
    return ok;
}
