/* How an attempt ended, as the agent saw it. Facts only: the server makes a verdict of them. */
#pragma once

#include "common/git/commit_id.h"
#include "common/util/checksum.h"
#include "common/util/digest.h"
#include "common/util/json.h"

enum ending {
    ENDING_EXITED,
    ENDING_KILLED, /* by a signal that was not ours */
    ENDING_TIMED_OUT,
    ENDING_STOPPED,     /* the server no longer wanted it */
    ENDING_NOT_STARTED, /* the command could not be executed */
    ENDING_INFRA_ERROR,   /* the agent or its host failed, not the job */
    ENDING_DECLINED,    /* the device turned out unfit before anything ran */
};

enum report_state {
    REPORT_NOT_EXPECTED,
    REPORT_COMPLETE,
    REPORT_MISSING,
    REPORT_DAMAGED, /* the results are what could be read */
};

enum device_use { DEVICE_USE_UNKNOWN, DEVICE_USE_YES, DEVICE_USE_NO };

extern const char *const DEVICE_USE_NAMES[];

/* What became of the device. A zeroed struct knows nothing. */
struct device_report {
    enum device_use use;
    bool has_peak;
    int64_t peak_memory;   /* above its level before the attempt */
    int64_t leaked_memory; /* still in use after the attempt's processes had gone */
    char events[512];      /* errors that its driver logged and that are not the hardware's */
    char fault[512]; /* why it is sick, if it is; then the attempt shows nothing of the code */
    bool unfit;      /* it can take no job now; the next poll says why */
};

struct outcome {
    enum ending ending;
    int exit_status;
    char signal[16];           /* by name, since numbers differ between systems */
    char note[512];            /* the cause of NOT_STARTED, LAB_FAULT or DECLINED */
    bool remote_fault;         /* the LAB_FAULT is another machine's, such as a git server's */
    bool script_stopped_early; /* a failure ended the script before its last command */
    int64_t duration;
    char commit[COMMIT_ID_SIZE]; /* that git checked out; empty if the source is not from git */
    enum report_state report;
    char report_note[512]; /* what is missing or damaged */
    bool process_per_test;    /* each test ran in a process of its own */
    int64_t unrun;         /* at least so many tests never had their turn */
    bool tests_announced;  /* each runner that stopped short had said how many tests it has */
    int make_status;       /* of the step whose failure make reported; else 0 */
    int no_tests_status;   /* with which its runner exits if no test ran; else 0 */
    int64_t log_length;
    struct checksum log_checksum; /* empty where the supervisor died before making it */
    /* Bundles, which the server must have before it takes the outcome; empty for none. */
    struct digest artifacts;
    struct digest reports;
    char artifacts_note[512]; /* which globs came to nothing, or why none could be packed */
    /* The first error that a sanitizer reported, such as "UBSan: signed integer overflow". */
    char sanitizer_error[256];
    /* What the job did that fails it whatever its exit status, such as "it filled the disk". */
    char violation[512];
    struct device_report device;
    /* For the agent alone. */
    struct checksum results_checksum; /* of the spool's results file; empty if none was made */
    bool tests_doubtful;              /* some failed, or none passed */
    int stuck_group;                  /* the process group of a job that outlasted SIGKILL */
};

void outcome_set(struct outcome *outcome, enum ending ending, const char *note);
void outcome_set_report(struct outcome *outcome, enum report_state state, const char *note);

/* Takes process_per_test and the four fields after it, which a summary of results has too. */
void outcome_read_summary(struct outcome *outcome, const json_t *json);

json_t *outcome_to_json(const struct outcome *outcome);
bool outcome_from_json(struct outcome *outcome, const json_t *json, struct error *error);
