#include "server/server.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "server/api/admission.h"
#include "server/api/routes.h"
#include "server/api/upload_space.h"
#include "server/auth/access.h"
#include "server/db/backup.h"
#include "server/db/restore.h"
#include "server/http/listen.h"
#include "server/http/tls.h"
#include "server/slurm/slurm.h"

#define OPEN_RETRY_INTERVAL 200

struct program {
    uv_loop_t loop;
    struct data_folder data;
    struct listener listener;
    struct server server;
    char *upload_folder;
    struct tls *tls;
    struct http_guard guard;
    struct http *http;
    struct retention *retention;
    bool stopping;
};

static void on_retry_due(void *context)
{
    (void)context;
}

/* Waits while the database is locked or the disk is full, until a signal stops the server. */
static struct store *open_store(struct program *program, struct error *error)
{
    struct path path = path_in(program->data.path, "farm.db");
    struct timer *timer = timer_open(&program->loop, on_retry_due, NULL);
    struct store *store = store_open(&program->loop, path.text, error);
    for (bool first = true; !store && !program->stopping; first = false) {
        if (error->code != ERROR_UNREACHABLE && error->code != ERROR_NO_ROOM)
            break;
        if (first)
            log_warning("%s (trying again until it opens)", error->message);
        timer_start(timer, OPEN_RETRY_INTERVAL);
        loop_drain(&program->loop);
        store = program->stopping ? NULL : store_open(&program->loop, path.text, error);
    }
    timer_close(&timer);
    return store;
}

static bool open_state(struct program *program, const struct settings *settings,
                       struct error *error)
{
    struct server *server = &program->server;
    const struct data_folder *data = &program->data;
    struct digest secret = digest_random();
    server->loop = &program->loop;
    log_queue_start(&server->logs, server->loop);
    server->max_space_wait = settings->max_space_wait;
    server->quota.limits = settings->quota;
    server->max_writes = settings->max_writes;
    server->public_reads = settings->public_reads;
    server->outbound.url = settings->url;
    server->outbound.announce_url = settings->announce_url;
    server->space = (struct space){data->path, settings->min_free};
    server->farm = farm_open(settings->lease, &secret);

    server->logs.folder = data_folder_make(data, "logs", error);
    server->blob_folder = data_folder_make(data, "blobs", error);
    program->upload_folder = data_folder_make_empty(data, "uploads", error);
    if (!server->logs.folder || !server->blob_folder || !program->upload_folder)
        return false;
    server->store = open_store(program, error);
    return server->store && store_load_farm(server->store, server->farm, server_now(), error) &&
           restore_check_logs(server->logs.folder, server->farm->last_attempt_id, error) &&
           registry_open(&server->registry, server->store, data, error) &&
           tokens_open(&server->tokens, server->store, data, error) &&
           server_open_outbound(server, data, error) &&
           slurm_open(server, settings->slurm,
                      settings->self_signed ? tls_fingerprint(program->tls) : NULL, error);
}

static bool announce_fingerprint(const struct program *program, struct error *error)
{
    log_info("clients can pin this server with --fingerprint %s", tls_fingerprint(program->tls));
    char *line = mem_printf("%s\n", tls_fingerprint(program->tls));
    bool ok =
        file_replace(path_in(program->data.path, "fingerprint").text, line, FILE_CACHED, error);
    free(line);
    return ok;
}

static void on_hangup(void *context)
{
    const struct program *program = context;
    struct error error;
    if (!program->tls)
        log_info("SIGHUP changes nothing, since there is no certificate to read again");
    else if (!tls_reload(program->tls, &error))
        log_warning("%s (the certificate from before stays in use)", error.message);
    else if (!announce_fingerprint(program, &error))
        log_warning("%s", error.message);
}

static bool open_tls(struct program *program, const struct settings *settings, struct error *error)
{
    struct path certificate = path_in(program->data.path, "tls.crt");
    struct path key = path_in(program->data.path, "tls.key");
    if (settings->tls_cert)
        program->tls = tls_open(settings->tls_cert, settings->tls_key, error);
    else if (tls_self_sign(certificate.text, key.text, error))
        program->tls = tls_open(certificate.text, key.text, error);
    return program->tls && announce_fingerprint(program, error);
}

/* The file "url" tells scripts, and `ci-farm up`, that the server is ready and where. */
static bool announce(const struct program *program, struct error *error)
{
    char *line = mem_printf("%s\n", program->listener.url);
    bool ok = file_replace(path_in(program->data.path, "url").text, line, FILE_CACHED, error);
    free(line);
    if (ok)
        log_info("listening on %s, with data in %s", program->listener.url, program->data.path);
    if (ok && !program->listener.loopback && !program->tls)
        log_warning("tokens cross the network unencrypted, as allow_http lets them");
    return ok;
}

static bool open_program(struct program *program, const struct settings *settings,
                         struct error *error)
{
    if (!data_folder_open(&program->data, settings->data, error) ||
        !restore_check_database(program->data.path, error))
        return false;
    unlink(path_in(program->data.path, "url").text);
    unlink(path_in(program->data.path, BACKUP_MARK).text);
    unlink(path_in(program->data.path, "fingerprint").text);
    enum transport transport = settings->tls_cert || settings->self_signed ? TRANSPORT_TLS
                               : settings->allow_http                      ? TRANSPORT_PLAIN
                                                                           : TRANSPORT_LOCAL;
    if (!listener_open(&program->listener, settings->listen, transport, error) ||
        (transport == TRANSPORT_TLS && !open_tls(program, settings, error)) ||
        !open_state(program, settings, error))
        return false;
    server_start(&program->server);
    program->retention =
        retention_start(&program->server, &settings->retention, program->upload_folder);
    program->guard = ACCESS_GUARD;
    program->guard.dispatch = admission_dispatch;
    struct http_settings http = {ROUTES,           &program->guard,         program->upload_folder,
                                 &program->server, upload_space_check_body, settings->http,
                                 program->tls};
    program->http = http_start(&program->loop, program->listener.fd, &http, error);
    return program->http && announce(program, error);
}

static bool is_busy(const struct program *program)
{
    const struct server *server = &program->server;
    return (program->http && http_is_busy(program->http)) || server->logs.busy.count ||
           workers_pending(server->result_workers) || retention_is_busy(program->retention) ||
           (server->store && store_is_busy(server->store));
}

/* The writer cannot finish. Nothing that it holds was acknowledged, so this is a safe way to stop.
 */
static _Noreturn void exit_without_saving(const struct program *program)
{
    log_warning("stopping without the changes that could not be saved; none was acknowledged");
    unlink(path_in(program->data.path, "url").text);
    _exit(EXIT_PASSED);
}

static void close_program(struct program *program)
{
    struct server *server = &program->server;
    server_stop(server);
    slurm_stop(server->slurm);
    retention_stop(program->retention);
    if (server->store) {
        store_drain(server->store);
        store_commit(server->store, NULL, NULL);
    }
    if (program->http)
        http_drain(program->http);
    while (is_busy(program)) {
        if (server->store && store_is_stalled(server->store))
            exit_without_saving(program);
        uv_run(&program->loop, UV_RUN_ONCE);
    }
    workers_stop(server->result_workers);

    if (program->http) {
        http_stop(program->http);
        unlink(path_in(program->data.path, "url").text);
    }
    if (server->store)
        store_close(server->store);
    if (server->farm)
        farm_close(server->farm);
    slurm_close(server->slurm);
    retention_close(program->retention);
    tls_close(program->tls);
    quota_free(&server->quota);
    tallies_free(&server->tallies);
    tokens_close(&server->tokens);
    outbound_close(&server->outbound);
    registry_close(&server->registry);
    waiters_free(&server->polls);
    waiters_free(&server->run_waiters);
    waiters_free(&server->log_waiters);
    map_free(&server->submissions, NULL);
    map_free(&server->space_waits, free);
    map_free(&server->large_finishes, NULL);
    log_queue_free(&server->logs);
    free(server->logs.folder);
    free(server->blob_folder);
    free(program->upload_folder);
    data_folder_close(&program->data);
}

static void on_stop_signal(void *context)
{
    ((struct program *)context)->stopping = true;
}

bool program_serve(const struct settings *settings, struct error *error)
{
    struct program program = {0};
    uv_loop_init(&program.loop);
    struct trap *terminate = trap_open(&program.loop, SIGTERM, on_stop_signal, &program);
    struct trap *interrupt = trap_open(&program.loop, SIGINT, on_stop_signal, &program);
    struct trap *hangup = trap_open(&program.loop, SIGHUP, on_hangup, &program);

    bool ok = open_program(&program, settings, error);
    while (ok && !program.stopping)
        uv_run(&program.loop, UV_RUN_ONCE);
    if (ok)
        log_info("stopping; agents carry on with their jobs");
    close_program(&program);

    trap_close(&terminate);
    trap_close(&interrupt);
    trap_close(&hangup);
    loop_finish(&program.loop);
    return ok || program.stopping;
}
