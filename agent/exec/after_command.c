/* The supervisor's last stage: what the command has left behind, however it ended. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/exec/supervisor_state.h"
#include "agent/job/early_stop.h"
#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "agent/job/spool_results.h"
#include "common/os/file.h"
#include "common/protocol/result.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define COLLECT_TIMEOUT (5 * MINUTE)
#define PACK_TIMEOUT HOUR

/* Empty if the spool has no such bundle. */
static struct digest digest_of_bundle(const char *name)
{
    struct digest digest;
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !digest_of_file(fd, &digest))
        digest = (struct digest){0};
    file_close(&fd);
    return digest;
}

static void collect_reports(struct supervision *supervisor)
{
    struct outcome *outcome = &supervisor->outcome;
    if (supervisor->plan.writes_results)
        outcome_set_report(outcome, REPORT_COMPLETE, NULL);
    if (!supervisor->plan.collect.count ||
        !(supervisor->plan.has_reports || supervisor->log.length))
        return;
    struct helper_run run = supervision_run_helper(supervisor, &supervisor->plan.collect,
                                                   POUCH_SECRETS, COLLECT_TIMEOUT);
    if (run.status == 0 || run.status == COLLECT_MISSING || run.status == COLLECT_DAMAGED) {
        outcome_set_report(outcome,
                           run.status == 0                 ? REPORT_COMPLETE
                           : run.status == COLLECT_MISSING ? REPORT_MISSING
                                                           : REPORT_DAMAGED,
                           run.status ? run.note : NULL);
    } else if (run.status != COLLECT_NO_RUNNER) {
        char *why = mem_printf("its reports could not be read: %s", run.note);
        outcome_set_report(outcome, REPORT_DAMAGED, why);
        free(why);
    }
    outcome->reports = digest_of_bundle(SPOOL_REPORTS);
}

/* The report becomes the result of the job as a whole, from which the server makes a finding. */
static void record_sanitizer_error(struct supervision *supervisor,
                                   const struct sanitizer_error *error)
{
    struct outcome *outcome = &supervisor->outcome;
    char *headline = mem_printf("%s: %s", error->tool, error->message);
    char *report = text_repaired(error->report.data, error->report.length);
    /* The scan removed colour codes, which may have kept a secret from being recognised. */
    masker_clean_shortened(supervisor->masker, &headline, false);
    masker_clean_shortened(supervisor->masker, &report, false);
    char *printable = text_printable(headline);
    text_copy_truncated(outcome->sanitizer_error, sizeof(outcome->sanitizer_error), printable);
    struct error failure;
    if (!spool_results_add_whole(".", TEST_FAILED, report, &failure))
        supervision_fault(supervisor, "a sanitizer's report could not be stored", failure.message);
    free(printable);
    free(report);
    free(headline);
}

/* Looks in the log first, and then in what the report files captured. */
static bool check_sanitizers(struct supervision *supervisor, const json_t *summary)
{
    struct sanitizer_scan *scan = &supervisor->sanitizers;
    const char *captured = json_get_text(summary, SUMMARY_SANITIZER_REPORT);
    const struct sanitizer_error *error = sanitizer_scan_finish(scan);
    if (!error && captured && supervisor->plan.checks_sanitizers) {
        sanitizer_scan_write(scan, captured, strlen(captured));
        error = sanitizer_scan_finish(scan);
    }
    if (error)
        record_sanitizer_error(supervisor, error);
    return error != NULL;
}

/* Returns whether the job looks red. */
static bool review_results(struct supervision *supervisor)
{
    struct outcome *outcome = &supervisor->outcome;
    struct error absent;
    json_t *summary = json_read_file(SPOOL_SUMMARY, &absent);
    struct counts counts = counts_from_json(summary);
    bool has_failures = counts.failed || counts.crashed;
    outcome_read_summary(outcome, summary);
    outcome->tests_doubtful = has_failures || *outcome->report_note || (summary && !counts.passed);
    bool has_sanitizer_error = check_sanitizers(supervisor, summary);
    json_decref(summary);
    if (has_sanitizer_error)
        return true;

    bool is_red = outcome->ending != ENDING_EXITED || outcome->exit_status || *outcome->report_note;
    if (is_red && supervisor->log.length && outcome->ending != ENDING_STOPPED) {
        struct strings *argv = &supervisor->plan.excerpt;
        strings_add(argv, outcome->ending == ENDING_KILLED ? "crashed" : "failed");
        supervision_run_helper(supervisor, argv, POUCH_SECRETS, COLLECT_TIMEOUT);
    }
    return is_red || has_failures;
}

static void pack_artifacts(struct supervision *supervisor, bool is_red)
{
    struct outcome *outcome = &supervisor->outcome;
    if (!supervisor->plan.pack.count || outcome->ending == ENDING_STOPPED)
        return;
    struct helper_run run =
        supervision_run_helper(supervisor, &supervisor->plan.pack, POUCH_SECRETS, PACK_TIMEOUT);
    if (outcome->ending == ENDING_STOPPED)
        return;
    if (run.status == PACK_SECRET) {
        char *note = run.note;
        const char *violation = strsep(&note, "\n");
        if (!*outcome->violation)
            text_copy_truncated(outcome->violation, sizeof(outcome->violation), violation);
        text_copy_truncated(outcome->artifacts_note, sizeof(outcome->artifacts_note), note);
        outcome->artifacts = digest_of_bundle(SPOOL_ARTIFACTS);
        return;
    }
    bool is_packed = run.status == 0 || run.status == PACK_SOME;
    if (is_packed)
        outcome->artifacts = digest_of_bundle(SPOOL_ARTIFACTS);
    /* What a red job has found out stands without them. */
    if (!*outcome->artifacts.hex && run.status != PACK_NOTHING && !is_red)
        supervision_fault(supervisor, "the artifacts could not be packed",
                          is_packed ? "the agent cannot read them back" : run.note);
    else if (run.status != 0)
        text_copy_truncated(outcome->artifacts_note, sizeof(outcome->artifacts_note), run.note);
}

void after_command(struct supervision *supervisor)
{
    supervisor->outcome.script_stopped_early =
        supervisor->outcome.exit_status && early_stop_happened(supervisor->plan.workspace);
    collect_reports(supervisor);
    pack_artifacts(supervisor, review_results(supervisor));
}
