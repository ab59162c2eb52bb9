/* Fills a struct triage from what was recognised in a text. */
#pragma once

#include "common/triage/match.h"
#include "common/triage/message_extractor.h"
#include "common/triage/numeric/numeric.h"
#include "common/triage/sanitizers/sanitizer_scan.h"

/* Describes a cause without evidence. The signature is a hash of the kind and signature_text. */
void describe_cause(struct triage *triage, enum triage_kind kind, const char *signature_text,
                    const char *sentence);
/* Describes a process that ended during a test without printing why. */
void describe_crash(struct triage *triage);
/* Sets the evidence to the line that contains `at`. */
void describe_evidence(struct triage *triage, const char *text, const char *at);

/* Describes a rule's match. `output` is the test's other output; it may hold a compiler error. */
void describe_match(struct triage *triage, const struct rule *rule, const char *text,
                    struct match match, const char *output);
/* Describes a program that could not be started. `name` points at its path within `text`. */
void describe_missing_command(struct triage *triage, const char *text, const char *name);
void describe_sanitizer_error(struct triage *triage, const struct sanitizer_error *error);
void describe_numbers(struct triage *triage, const char *text,
                      const struct numeric_analysis *numeric);
/* Describes an unrecognised failure by the start of its text. If that is not specific enough, the
 * signature also uses the source statement, or else the test's name, which may be NULL. */
void describe_unknown(struct triage *triage, const char *text, const char *statement,
                      const char *test);
