/* ci-server: reads and checks its settings, then serves or makes a backup. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/config/options.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/db/backup.h"
#include "server/projects/url_checks.h"
#include "server/server.h"

#define PROGRAM "ci-server"
#define DEFAULT_ADDRESS "127.0.0.1:8470"

#define SETTING(member) .offset = offsetof(struct server_settings, member)
static const struct field FIELDS[] = {
    {"data", FIELD_PATH, SETTING(data), .argument = "DIR",
     .help = "the folder for the database, logs and tokens"},
    {"listen", FIELD_TEXT, SETTING(listen), .argument = "HOST:PORT",
     .help = "default " DEFAULT_ADDRESS "; port 0 takes a free one"},
    {"public", FIELD_FLAG, SETTING(public_reads), .help = "let anyone read, without a token"},
    {"lease", FIELD_DURATION, SETTING(lease), SECOND, DAY, .argument = "DURATION",
     .help = "how long a silent agent keeps its jobs; default 60s"},
    {"url", FIELD_TEXT, SETTING(url), .argument = "URL",
     .help = "where people reach this server, for links to it"},
    {"announce_url", FIELD_TEXT, SETTING(announce_url), .argument = "URL",
     .help = "a webhook to tell of finished runs and fenced devices"},
    {"slurm", FIELD_PATH, SETTING(slurm), .argument = "FILE",
     .help = "the pools from which to start agents with sbatch"},
    LOG_LEVEL_FIELD,
    {"tls_cert", FIELD_PATH, SETTING(tls_cert), .argument = "FILE",
     .help = "serve HTTPS with this chain; SIGHUP reads it again"},
    {"tls_key", FIELD_PATH, SETTING(tls_key), .argument = "FILE", .help = "its private key"},
    {"self_signed", FIELD_FLAG, SETTING(self_signed),
     .help = "serve HTTPS with a key of its own, for clients to pin"},
    {"allow_http", FIELD_FLAG, SETTING(allow_http), .help = "serve plain HTTP beyond this machine"},
    {"idle_timeout", FIELD_DURATION, SETTING(http.idle_timeout), SECOND, HOUR,
     .argument = "DURATION", .help = "for a client to send its next request; default 60s"},
    {"max_connections", FIELD_INT, SETTING(http.connections), 1, MIB, .argument = "N",
     .help = "default 20000"},
    {"max_waits", FIELD_INT, SETTING(http.waits), 1, MIB, .argument = "N",
     .help = "waiting requests for each token; default 2000"},
    {"max_writes", FIELD_INT, SETTING(max_writes), 1, GIB, .argument = "N",
     .help = "a minute for each token, such as runs; default 300000"},
    {"max_open_jobs", FIELD_INT, SETTING(quota.open_jobs), 1, GIB, .argument = "N",
     .help = "in runs that are not done; default 1000000"},
    {"max_open_size", FIELD_SIZE, SETTING(quota.open_bytes), KIB, 1024 * GIB, .argument = "SIZE",
     .help = "of those runs' job files; default 256M"},
    {"max_hosts", FIELD_INT, SETTING(quota.hosts), 1, MIB, .argument = "N",
     .help = "for each enrolment token; default 20000"},
    {"max_devices", FIELD_INT, SETTING(quota.devices), 1, GIB, .argument = "N",
     .help = "in the farm; default 200000"},
    {"min_free", FIELD_SIZE, SETTING(min_free), .argument = "SIZE",
     .help = "refuse new runs with less disk free; default 256M"},
    {"max_space_wait", FIELD_DURATION, SETTING(max_space_wait), .argument = "DURATION",
     .help = "for room for one job's large upload; default 60s"},
    {"keep_logs", FIELD_DURATION, SETTING(retention.logs.age), .needs_unit = true,
     .argument = "DURATION", .help = "default: for ever, as for the next five"},
    {"keep_artifacts", FIELD_DURATION, SETTING(retention.bundles.age), .needs_unit = true,
     .argument = "DURATION", .help = "sources and raw reports too, since their last use"},
    {"keep_passes", FIELD_DURATION, SETTING(retention.passes.age), .needs_unit = true,
     .argument = "DURATION", .help = "passed and skipped results; failures and rates stay"},
    {"keep_audit", FIELD_DURATION, SETTING(retention.audit.age), .needs_unit = true,
     .argument = "DURATION", .help = "entries of the audit log"},
    {"keep_triggers", FIELD_DURATION, SETTING(retention.triggers.age), .needs_unit = true,
     .argument = "DURATION", .help = "the record of what each push or schedule led to"},
    {"keep_events", FIELD_DURATION, SETTING(retention.events.age), .needs_unit = true,
     .argument = "DURATION", .help = "devices' histories, but for the last event of each"},
    {"logs_cap", FIELD_SIZE, SETTING(retention.logs.size), .needs_unit = true, .argument = "SIZE",
     .help = "past it the oldest logs go; default: none"},
    {"artifacts_cap", FIELD_SIZE, SETTING(retention.bundles.size), .needs_unit = true,
     .argument = "SIZE", .help = "the same for artifacts, sources and raw reports"},
    {"database_cap", FIELD_SIZE, SETTING(retention.passes.size), .needs_unit = true,
     .argument = "SIZE", .help = "past it the oldest passed and skipped results go"},
    {"tidy_every", FIELD_DURATION, SETTING(retention.interval), 100, 7 * DAY,
     .argument = "DURATION", .help = "between rounds of retention; default 10m"},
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
    {"data", FIELD_PATH, SETTING(data), .argument = "DIR", .help = "the server's data folder"},
    {"out", FIELD_PATH, SETTING(out), .argument = "DIR",
     .help = "an empty folder, or an earlier backup"},
    {0},
};

static const struct command_syntax BACKUP = {
    .name = PROGRAM " backup",
    .usage = "--data DIR --out DIR",
    .description =
        "Copies the database, logs, bundles, tokens and keys, while the server runs or not.\n"
        "To restore, start a server with --data on the backup, or on a copy of it.",
    .fields = BACKUP_FIELDS,
};

static bool back_up(const struct server_settings *settings, struct error *error)
{
    struct backup_tally tally = {0};
    if (!settings->out)
        return error_set(error, ERROR_INVALID, "no folder for the backup is given; add --out DIR");
    if (!backup_make(settings->data, settings->out, &tally, error))
        return false;
    printf("Copied %" PRId64 " file%s (%s) to %s; %" PRId64 " more were there already.\n",
           tally.files, text_plural(tally.files), units_size(tally.bytes).text, settings->out,
           tally.kept);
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
            error_set(error, ERROR_INVALID, "no data folder is given; add --data DIR")) &&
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
        .http = {.connections = 20000, .waits = 2000, .idle_timeout = MINUTE},
        .max_writes = 300000,
        .quota = {.open_jobs = 1000000, .open_bytes = 256 * MIB, .hosts = 20000, .devices = 200000},
    };
    struct arguments arguments;
    struct error error;
    log_init(PROGRAM);
    digest_init();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files is handled like a full disk */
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
    return ok ? EXIT_PASSED : (int)error_report(&error, PROGRAM);
}
