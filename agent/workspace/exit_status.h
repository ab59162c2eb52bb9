/*
 * The exit statuses through which ci-workspace reports to the supervisor. With any status other
 * than 0 it prints the reason. A status that is not listed here means an infrastructure error.
 */
#pragma once

/* `ci-workspace collect` */
#define COLLECT_MISSING 10
#define COLLECT_DAMAGED 11
#define COLLECT_NO_RUNNER 12 /* it read the log, and recognised no test runner there */

/* `ci-workspace pack` */
#define PACK_SOME 13 /* a glob matched nothing, or a file was left out */
#define PACK_NOTHING 14
#define PACK_SECRET 17 /* files that contain a secret were left out; the first line names them */

/* `ci-workspace fetch` and `ci-workspace unpack` */
#define SOURCE_INVALID 15     /* no host could provide the files that the job asks for */
#define SOURCE_UNREACHABLE 16 /* the git server did not respond */
