/* ci-server: parses and checks its options, then runs the server or makes a backup. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/client/web_url.h"
#include "common/config/options.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/db/maintenance/backup.h"
#include "server/server.h"

#define PROGRAM "ci-server"
#define DEFAULT_ADDRESS "127.0.0.1:8470"

#define SETTING(member) .offset = offsetof(struct server_settings, member)
static const struct field FIELDS[] = {
    {"data", FIELD_PATH, SETTING(data), .argument = "DIR",
     .help = "the directory for the database, logs and tokens"},
    {"listen", FIELD_TEXT, SETTING(listen), .argument = "HOST:PORT",
     .help = "default " DEFAULT_ADDRESS "; port 0 picks a free port"},
    {"public", FIELD_FLAG, SETTING(public_reads), .help = "let anyone read, without a token"},
    {"lease", FIELD_DURATION, SETTING(lease), SECOND, DAY, .argument = "DURATION",
     .help = "how long a silent agent keeps its jobs; default 60s"},
    {"url", FIELD_TEXT, SETTING(url), .argument = "URL",
     .help = "the public URL of this server, used in links"},
    {"announce_url", FIELD_TEXT, SETTING(announce_url), .argument = "URL",
     .help = "a webhook for finished runs and quarantined devices"},
    {"slurm", FIELD_PATH, SETTING(slurm), .argument = "FILE",
     .help = "a file of Slurm pools in which to start agents"},
    LOG_LEVEL_FIELD,
    {"tls_cert", FIELD_PATH, SETTING(tls_cert), .argument = "FILE",
     .help = "serve HTTPS with this chain; SIGHUP reloads it"},
    {"tls_key", FIELD_PATH, SETTING(tls_key), .argument = "FILE",
     .help = "the private key for --tls-cert"},
    {"self_signed", FIELD_FLAG, SETTING(self_signed),
     .help = "serve HTTPS with a generated key that clients pin"},
    {"allow_http", FIELD_FLAG, SETTING(allow_http),
     .help = "allow plain HTTP on a non-loopback address"},
    {"idle_timeout", FIELD_DURATION, SETTING(http.idle_timeout), SECOND, HOUR,
     .argument = "DURATION", .help = "close connections idle this long; default 60s"},
    {"max_connections", FIELD_INT, SETTING(http.connections), 1, MIB, .argument = "N",
     .help = "open connections; default 20000"},
    {"max_waits", FIELD_INT, SETTING(http.long_polls), 1, MIB, .argument = "N",
     .help = "long polls per token; default 2000"},
    {"max_writes", FIELD_INT, SETTING(max_writes), 1, GIB, .argument = "N",
     .help = "write requests per minute per token; default 300000"},
    {"max_open_jobs", FIELD_INT, SETTING(quota.open_jobs), 1, GIB, .argument = "N",
     .help = "jobs in unfinished runs; default 1000000"},
    {"max_open_size", FIELD_SIZE, SETTING(quota.open_bytes), KIB, 1024 * GIB, .argument = "SIZE",
     .help = "size of unfinished runs' job files; default 256M"},
    {"max_hosts", FIELD_INT, SETTING(quota.hosts), 1, MIB, .argument = "N",
     .help = "hosts per enrollment token; default 20000"},
    {"max_devices", FIELD_INT, SETTING(quota.devices), 1, GIB, .argument = "N",
     .help = "devices in the farm; default 200000"},
    {"min_free", FIELD_SIZE, SETTING(min_free), .argument = "SIZE",
     .help = "refuse new runs below this free space; default 256M"},
    {"max_space_wait", FIELD_DURATION, SETTING(max_space_wait), .argument = "DURATION",
     .help = "how long a large upload waits for space; default 60s"},
    {"keep_logs", FIELD_DURATION, SETTING(retention.logs.age), .needs_unit = true,
     .argument = "DURATION", .help = "delete older logs; default: keep everything"},
    {"keep_artifacts", FIELD_DURATION, SETTING(retention.bundles.age), .needs_unit = true,
     .argument = "DURATION", .help = "expire unused artifacts, sources and raw reports"},
    {"keep_passes", FIELD_DURATION, SETTING(retention.passes.age), .needs_unit = true,
     .argument = "DURATION", .help = "delete older passed and skipped test results"},
    {"keep_audit", FIELD_DURATION, SETTING(retention.audit.age), .needs_unit = true,
     .argument = "DURATION", .help = "delete older audit log entries"},
    {"keep_triggers", FIELD_DURATION, SETTING(retention.triggers.age), .needs_unit = true,
     .argument = "DURATION", .help = "delete older records of pushes and schedules"},
    {"keep_events", FIELD_DURATION, SETTING(retention.events.age), .needs_unit = true,
     .argument = "DURATION", .help = "delete older device events, except the latest of each"},
    {"logs_cap", FIELD_SIZE, SETTING(retention.logs.size), .needs_unit = true, .argument = "SIZE",
     .help = "delete the oldest logs above this size; default: none"},
    {"artifacts_cap", FIELD_SIZE, SETTING(retention.bundles.size), .needs_unit = true,
     .argument = "SIZE", .help = "the same for artifacts, sources and raw reports"},
    {"database_cap", FIELD_SIZE, SETTING(retention.passes.size), .needs_unit = true,
     .argument = "SIZE", .help = "above it, delete old passed and skipped results"},
    {"tidy_every", FIELD_DURATION, SETTING(retention.interval), 100, 7 * DAY,
     .argument = "DURATION", .help = "how often retention runs; default 10m"},
    {0},
};

static const struct command_syntax SYNTAX = {
    .name = PROGRAM,
    .usage = "--data DIR [OPTIONS]\nbackup --data DIR --out DIR",
    .description =
        "Keeps the farm's jobs and results, and serves its API and dashboard. The first\n"
        "start writes admin.token (for ci-farm) and enroll.token (for agents) to DIR.",
    .fields = FIELDS,
    .takes_config = true,
};

static const struct field BACKUP_FIELDS[] = {
    {"data", FIELD_PATH, SETTING(data), .argument = "DIR", .help = "the server's data directory"},
    {"out", FIELD_PATH, SETTING(out), .argument = "DIR",
     .help = "an empty directory, or an earlier backup"},
    {0},
};

static const struct command_syntax BACKUP = {
    .name = PROGRAM " backup",
    .usage = "--data DIR --out DIR",
    .description =
        "Copies the database, logs, bundles, tokens and keys, even while the server runs.\n"
        "To restore, start a server with --data on the backup, or on a copy of it.",
    .fields = BACKUP_FIELDS,
};

static bool back_up(const struct server_settings *settings, struct error *error)
{
    struct backup_stats stats = {0};
    if (!settings->out)
        return error_set(error, ERROR_INVALID,
                         "no directory for the backup is given; add --out DIR");
    if (!backup_make(settings->data, settings->out, &stats, error))
        return false;
    printf("Copied %" PRId64 " file%s (%s) to %s; %" PRId64 " more were there already.\n",
           stats.files, text_plural(stats.files), units_size(stats.bytes).text, settings->out,
           stats.kept);
    return true;
}

static bool check_tls(const struct server_settings *settings, struct error *error)
{
    if (!settings->tls_cert != !settings->tls_key)
        return error_set(error, ERROR_INVALID, "--tls-cert and --tls-key go together; give both");
    return !(settings->tls_cert && settings->self_signed) ||
           error_set(error, ERROR_INVALID,
                     "--self-signed is for a server that has no certificate; leave it out");
}

static bool check_usage(const struct command_syntax *syntax, const struct server_settings *settings,
                        const struct arguments *arguments, struct error *error)
{
    return options_expect_positional(syntax, arguments, 0, error) && check_tls(settings, error) &&
           (settings->data ||
            error_set(error, ERROR_INVALID, "no data directory is given; add --data DIR")) &&
           (!settings->url || web_url_check_base(settings->url, error) ||
            error_prefix(error, "url")) &&
           (!settings->announce_url || web_url_check(settings->announce_url, error) ||
            error_prefix(error, "announce_url"));
}

int main(int argc, char **argv)
{
    struct server_settings settings = {
        .listen = mem_strdup(DEFAULT_ADDRESS),
        .lease = MINUTE,
        .min_free = 256 * MIB,
        .max_space_wait = MINUTE,
        .retention.interval = 10 * MINUTE,
        .http = {.connections = 20000, .long_polls = 2000, .idle_timeout = MINUTE},
        .max_writes = 300000,
        .quota = {.open_jobs = 1000000, .open_bytes = 256 * MIB, .hosts = 20000, .devices = 200000},
    };
    struct arguments arguments;
    struct error error;
    log_init(PROGRAM);
    digest_init();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then handled like a full disk */
    umask(S_IRWXG | S_IRWXO);

    bool is_backup = argc > 1 && text_equal(argv[1], "backup");
    const struct command_syntax *syntax = is_backup ? &BACKUP : &SYNTAX;
    enum options_result parsed =
        options_parse(syntax, argc - is_backup, argv + is_backup, &settings, &arguments, &error);
    bool ok = parsed == OPTIONS_ANSWERED ||
              (parsed == OPTIONS_PROCEED && check_usage(syntax, &settings, &arguments, &error) &&
               (is_backup ? back_up : server_run)(&settings, &error));
    fields_free(FIELDS, &settings);
    free(settings.out);
    arguments_free(&arguments);
    return ok ? EXIT_PASSED : (int)log_report_error(&error, PROGRAM);
}
