/*
 * Shorthands over jansson for flat objects. What is unknown is left out: setting NULL sets nothing,
 * and reading what is absent or of another type gives NULL, 0 or false.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "common/util/error.h"
#include "common/util/vec.h"

const char *json_get_text(const json_t *object, const char *key);
/* The same, with a fallback for text that is absent. */
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
int64_t json_get_int(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
/* Adds the strings of an array, and passes over its other items. */
void json_get_strings(const json_t *object, const char *key, struct strings *strings);

/* A JSON string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *json_text(const char *text);
void json_set_text(json_t *object, const char *key, const char *text);
void json_set_int(json_t *object, const char *key, int64_t value);
void json_set_bool(json_t *object, const char *key, bool value);
void json_set_strings(json_t *object, const char *key, const struct strings *strings);

/* One line, for the caller to free. */
char *json_to_text(const json_t *json) NEVER_NULL;
/* Parsed, a value takes up to 80 times the room of its text. Check what others send, first. */
bool json_check_limits(const char *bytes, size_t length, struct error *error);
/* Parses one object or array; a repeated key is an error. */
json_t *json_parse(const char *bytes, size_t length, struct error *error);

#define JSON_LINE_LIMIT ((size_t)1 << 20)
/* Parses a line that others may have sent: it is bounded in length and bulk. */
json_t *json_parse_line(const char *line, size_t length, struct error *error);
/* The same for the next line. Gives NULL and ERROR_NOT_FOUND at the end. */
json_t *json_read_line(FILE *in, struct error *error);
json_t *json_read_file(const char *path, struct error *error);
/* Replaces the file whole, without waiting for the disk. */
bool json_write_file(const char *path, const json_t *json, struct error *error);
bool json_overwrite_file(const char *path, const json_t *json, struct error *error);
/* Prints a document on standard output, indented. */
void json_print(const json_t *json);
