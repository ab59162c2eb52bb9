/* Extracts the text of a report file: a log unchanged, or the text between an XML report's tags. */
#pragma once

#include "common/util/error.h"

typedef void report_text_sink(const char *bytes, size_t length, void *context);

/*
 * Streams the text from fd's position, in UTF-8. In XML, a line break replaces each tag and
 * references are decoded. Damaged XML is read to its end. Fails only if a read does.
 */
bool report_text_read(int fd, report_text_sink *sink, void *context, struct error *error);
