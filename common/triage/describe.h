/* Turns what was found in a text into a struct triage. */
#pragma once

#include "common/triage/match.h"
#include "common/triage/message_extractor.h"
#include "common/triage/numeric/numeric.h"
#include "common/triage/sanitizers/sanitizer_scan.h"

/* For a cause that needs no evidence to tell it from others of its kind. */
void describe_cause(struct triage *triage, enum triage_kind kind, const char *signature_text,
                    const char *sentence);
/* For a process that ended in mid-test and did not say why. */
void describe_crash(struct triage *triage);
/* Sets the evidence to the line around at. */
void describe_evidence(struct triage *triage, const char *text, const char *at);

/* output is what else the test printed, where a compiler's complaint may be. */
void describe_match(struct triage *triage, const struct rule *rule, const char *text,
                    struct match match, const char *output);
/* For a program that could not be started. name points into text, at its quoted or bare path. */
void describe_missing_command(struct triage *triage, const char *text, const char *name);
void describe_sanitizer_error(struct triage *triage, const struct sanitizer_error *error);
void describe_numbers(struct triage *triage, const char *text,
                      const struct numeric_analysis *numeric);
/*
 * For a cause that nothing recognises: the text's first words and, if they say little, the source's
 * statement or else the test's name, which may be NULL.
 */
void describe_unknown(struct triage *triage, const char *text, const char *statement,
                      const char *test);
