/* Matches one pattern of a secret against the start of the input, decoding the input as it goes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Encoders wrap base64 at 60, 64 or 76 columns. */
#define SECRET_MATCH_WRAP_COLUMN 60

/* A matching function returns the length of the match, or one of these values. */
enum { SECRET_NO_MATCH = 0, SECRET_UNDECIDED = -1 };

struct secret_pattern {
    const char *text;
    bool is_base64; /* it also matches the URL-safe alphabet, and across line breaks */
};

struct secret_input {
    const char *bytes;
    size_t length;
    bool is_complete; /* no more bytes follow, so no match is undecided */
    bool is_xml;      /* any character may be written as a reference */
    size_t column;    /* how many characters of base64 come directly before the bytes */
};

/* Any character of the pattern may also be percent-encoded, and a space may be "+". */
long secret_match(const struct secret_pattern *pattern, const struct secret_input *input);

/* Returns whether a match may start with that byte. If so, sets the bytes that may follow it. */
bool secret_match_second_bytes(const struct secret_pattern *pattern, char first, bool is_xml,
                               bool second[256]);

/* Accepts both the standard and the URL-safe alphabet. */
bool secret_match_is_base64(char c);
