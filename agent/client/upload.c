#include "agent/client/upload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/client/retry_policy.h"
#include "agent/job/spool.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/protocol/sync.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define LOG_CHUNK_LIMIT MIB
#define BUNDLE_CHUNK_LIMIT (4 * MIB)
/*
 * The delay in milliseconds after a small chunk. It batches a verbose job's lines without making
 * the live log lag.
 */
#define BATCH_DELAY 10
#define RESEND_LIMIT 3

/* A bundle of reports or artifacts. It is uploaded before the outcome. */
struct bundle_upload {
    const char *name;      /* its file in the spool, and the last part of its route */
    struct digest *digest; /* points into the outcome; empty if there is no such bundle */
    int64_t stored_length;
    bool delivered;
};

struct upload {
    struct upload_settings settings;
    struct timer *timer;
    struct client_call *call;
    int body;             /* the file that the call is sending */
    int64_t chunk_length; /* the length of the log chunk being sent */
    bool waiting;         /* the timer is running */
    struct retry retry;
    int resends;

    int64_t stored_length; /* how much of the log the server has */
    bool log_unwanted;
    bool has_outcome;
    bool outcome_replaced; /* the job's outcome was replaced with an infrastructure error */
    struct outcome outcome;
    struct bundle_upload bundles[2];
    struct bundle_upload *bundle; /* the bundle being sent */
};

static void continue_after(struct upload *upload, int64_t delay)
{
    upload->waiting = true;
    timer_start(upload->timer, delay);
}

static void replace_with_error(struct upload *upload, const char *note)
{
    upload->outcome = (struct outcome){.duration = upload->outcome.duration};
    outcome_set(&upload->outcome, ENDING_INFRA_ERROR, note);
}

/* The server will never accept this outcome, so replace it with an error that says so. */
static void give_up_on_outcome(struct upload *upload, const char *cause)
{
    char *note = mem_printf("the server refused the job's result: %s", cause);
    replace_with_error(upload, note);
    upload->outcome_replaced = true;
    free(note);
}

/* May close the upload. */
static void retry_later(struct upload *upload, const struct client_reply *reply)
{
    int64_t job_id = upload->settings.assignment->job_id;
    if (!upload->retry.failures && reply->status)
        log_warning("job %" PRId64 ": %s", job_id, reply->error.message);
    continue_after(upload, retry_record_failure(&upload->retry, reply));
    if (!upload->has_outcome ||
        !retry_should_give_up(&upload->retry, sync_client_refusal_timeout(upload->settings.sync)))
        return;

    log_warning("job %" PRId64 " is given up, since the server keeps refusing it: %s", job_id,
                reply->error.message);
    if (upload->outcome_replaced) { /* the server notices that polls stop listing it */
        upload->settings.settled(upload->settings.context);
        return;
    }
    give_up_on_outcome(upload, reply->error.message);
    upload->log_unwanted = true;
    upload->retry = (struct retry){0};
    continue_after(upload, 0);
}

static void end_call(struct upload *upload)
{
    upload->call = NULL;
    file_close(&upload->body);
}

static void on_log_sent(const struct client_reply *reply, void *context)
{
    struct upload *upload = context;
    end_call(upload);
    if (reply->status == 410) {
        upload->log_unwanted = true;
        continue_after(upload, 0);
        upload->settings.unwanted(upload->settings.context);
    } else if (reply->ok) {
        int64_t before = upload->stored_length;
        upload->retry = (struct retry){0};
        upload->stored_length = json_get_int(reply->json, "log_length");
        /* Once the server has finalized the log, it stores no more and waits for the outcome. */
        upload->log_unwanted = upload->stored_length == before;
        continue_after(upload, upload->has_outcome || upload->chunk_length == LOG_CHUNK_LIMIT
                                   ? 0
                                   : BATCH_DELAY);
    } else {
        retry_later(upload, reply);
    }
}

static void on_bundle_sent(const struct client_reply *reply, void *context)
{
    struct upload *upload = context;
    end_call(upload);
    if (reply->status == 410) {
        upload->settings.settled(upload->settings.context);
    } else if (reply->ok) {
        upload->retry = (struct retry){0};
        upload->bundle->stored_length = json_get_int(reply->json, "stored");
        upload->bundle->delivered = json_get_bool(reply->json, "done");
        continue_after(upload, 0);
    } else {
        /* After a 409 the server has discarded its partial copy, and next replies with offset 0. */
        if (reply->error.code == ERROR_INVALID || reply->error.code == ERROR_NOT_FOUND ||
            (reply->status == 409 && ++upload->resends > RESEND_LIMIT))
            give_up_on_outcome(upload, reply->error.message);
        retry_later(upload, reply);
    }
}

static void on_finish_sent(const struct client_reply *reply, void *context)
{
    struct upload *upload = context;
    end_call(upload);
    if (reply->ok || reply->status == 410) {
        upload->settings.settled(upload->settings.context);
        return;
    }
    if (reply->status == 409 && json_get_text(reply->json, "lacks")) {
        for (size_t i = 0; i < ARRAY_SIZE(upload->bundles); i++)
            upload->bundles[i].delivered = false;
    } else if (reply->status == 409) {
        upload->stored_length = json_get_int(reply->json, "log_length");
        upload->log_unwanted = false;
    }
    if (reply->error.code == ERROR_INVALID ||
        (reply->status == 409 && ++upload->resends > RESEND_LIMIT))
        give_up_on_outcome(upload, reply->error.message);
    retry_later(upload, reply);
}

/* Opens a file of the spool as the next call's body, and returns its length. */
static int64_t open_body(struct upload *upload, const char *name)
{
    const char *spool = upload->settings.spool;
    upload->body = open(path_in(spool, name).text, O_RDONLY | O_CLOEXEC);
    return upload->body >= 0 ? lseek(upload->body, 0, SEEK_END) : 0;
}

static void send_request(struct upload *upload, struct client_request request, const char *route)
{
    const struct assignment *assignment = upload->settings.assignment;
    char *path = mem_printf("/api/v1/agent/attempts/%" PRId64 "/%s", assignment->attempt_id, route);
    char *header = mem_printf(SYNC_TOKEN_HEADER ": %s", assignment->token);
    request.path = path;
    request.header = header;
    request.file = upload->body;
    request.context = upload;
    upload->call = client_send(upload->settings.client, &request);
    free(header);
    free(path);
}

static bool send_log(struct upload *upload)
{
    int64_t unsent =
        upload->log_unwanted ? 0 : open_body(upload, SPOOL_LOG) - upload->stored_length;
    if (unsent <= 0) {
        file_close(&upload->body);
        return false;
    }
    upload->chunk_length = unsent < LOG_CHUNK_LIMIT ? unsent : LOG_CHUNK_LIMIT;
    char *route = mem_printf("log?offset=%" PRId64, upload->stored_length);
    send_request(upload,
                 (struct client_request){"PUT", .file_offset = upload->stored_length,
                                         .file_length = upload->chunk_length, .done = on_log_sent},
                 route);
    free(route);
    return true;
}

static bool send_bundle(struct upload *upload, struct bundle_upload *bundle)
{
    if (!*bundle->digest->hex || bundle->delivered)
        return false;
    int64_t size = open_body(upload, bundle->name);
    int64_t offset = bundle->stored_length < size ? bundle->stored_length : size;
    int64_t chunk_length = size - offset < BUNDLE_CHUNK_LIMIT ? size - offset : BUNDLE_CHUNK_LIMIT;
    char *route = mem_printf("%s?digest=%s&size=%" PRId64 "&offset=%" PRId64, bundle->name,
                             bundle->digest->hex, size, offset);
    upload->bundle = bundle;
    /* The server hashes and syncs the whole bundle before it replies to the last chunk. */
    send_request(upload,
                 (struct client_request){"PUT", .file_offset = offset, .file_length = chunk_length,
                                         .wait = offset + chunk_length == size ? 5 * MINUTE : 0,
                                         .done = on_bundle_sent},
                 route);
    free(route);
    return true;
}

/* Runs before each try, because the file stays in the spool for as long as the server is down. */
static void verify_results(struct upload *upload)
{
    const struct checksum *expected = &upload->outcome.results_checksum;
    struct checksum actual;
    if (!*expected->hex || upload->outcome.ending == ENDING_INFRA_ERROR ||
        (spool_results_checksum(upload->settings.spool, &actual) &&
         text_equal(actual.hex, expected->hex)))
        return;
    log_warning("job %" PRId64 ": its test results in %s are damaged",
                upload->settings.assignment->job_id, upload->settings.spool);
    replace_with_error(upload, "the file of test results in the agent's spool was damaged");
}

static void send_finish(struct upload *upload)
{
    verify_results(upload);
    json_t *json = outcome_to_json(&upload->outcome);
    char *text = json_to_text(json);
    char *line = mem_printf("%s\n", text);
    bool has_results = upload->outcome.ending != ENDING_INFRA_ERROR;
    int64_t results_length = has_results ? open_body(upload, SPOOL_RESULTS) : 0;
    /* The server compresses the whole log before it answers. */
    send_request(upload,
                 (struct client_request){"POST", .bytes = line, .file_length = results_length,
                                         .wait = 5 * MINUTE, .done = on_finish_sent},
                 "finish");
    free(line);
    free(text);
    json_decref(json);
}

void upload_notify(struct upload *upload)
{
    if (upload->call || upload->waiting || send_log(upload) || !upload->has_outcome)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(upload->bundles); i++) {
        if (send_bundle(upload, &upload->bundles[i]))
            return;
    }
    send_finish(upload);
}

static void on_timer(void *context)
{
    ((struct upload *)context)->waiting = false;
    upload_notify(context);
}

struct upload *upload_open(const struct upload_settings *settings)
{
    struct upload *upload = mem_alloc(sizeof(*upload));
    upload->settings = *settings;
    upload->timer = timer_open(settings->loop, on_timer, upload);
    upload->body = -1;
    upload->bundles[0] = (struct bundle_upload){SPOOL_REPORTS, &upload->outcome.reports};
    upload->bundles[1] = (struct bundle_upload){SPOOL_ARTIFACTS, &upload->outcome.artifacts};
    return upload;
}

void upload_finish(struct upload *upload, const struct outcome *outcome)
{
    upload->outcome = *outcome;
    upload->has_outcome = true;
    if (!upload->retry.failures) {
        timer_stop(upload->timer);
        upload->waiting = false;
    }
    upload_notify(upload);
}

void upload_close(struct upload *upload)
{
    client_cancel(upload->call);
    end_call(upload);
    timer_close(&upload->timer);
    free(upload);
}
