#include "common/triage/sanitizers/sanitizer_formats.h"

#include <stdlib.h>
#include <string.h>

#include "common/triage/phrase.h"
#include "common/util/text.h"

/* An asterisk replaces digits that were masked because they equal a secret. */
#define DIGITS "0123456789*"
#define COMPUTE_SANITIZER_PREFIX "========="
#define CTEST_HEADING "Memory checking results:"
#define CTEST_LABEL "CTest MemCheck found defects: "
#define VALGRIND_XML_LABEL "Valgrind XML error: "
/* The greatest distance from a marker to its location, process id or opening quote. */
#define MARKER_DISTANCE 400

/* Parses one tool's line. `marker` points at the format's marker within `line`. */
typedef bool format_reader(struct sanitizer_context *context, const char *line, const char *marker,
                           struct sanitizer_line *match);

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* Returns the start of the sequence of these characters that ends at `end`. */
static const char *skip_back(const char *line, const char *end, const char *characters)
{
    const char *at = end;
    while (at > line && end - at < MARKER_DISTANCE && strchr(characters, at[-1]))
        at--;
    return at;
}

/* Returns the start of `suffix` if the text before `end` ends with it, or NULL. */
static const char *suffix_before(const char *line, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - line) >= length && memcmp(end - length, suffix, length) == 0
               ? end - length
               : NULL;
}

static bool match_error(struct sanitizer_line *match, const char *start, const char *message)
{
    match->kind = SANITIZER_ERROR;
    match->start = start;
    match->message = message;
    return *message != '\0';
}

/* `count` points at the number of errors. */
static bool match_summary(struct sanitizer_line *match, const char *start, const char *message,
                          const char *count)
{
    size_t digits = strspn(count, DIGITS);
    match_error(match, start, message);
    match->kind = strspn(count, "0*") < digits ? SANITIZER_FAILED_SUMMARY : SANITIZER_CLEAN_SUMMARY;
    return digits && text_starts_with(count + digits, " error");
}

/* ---- compute-sanitizer and cuda-memcheck: "========= Invalid __global__ read of size 4" ---- */

static bool read_compute_sanitizer(struct sanitizer_context *context, const char *line,
                                   const char *marker, struct sanitizer_line *match)
{
    (void)context;
    const char *text = marker + strlen("== ");
    const char *start = skip_back(line, text - 1, "=");
    if ((size_t)(text - 1 - start) != strlen(COMPUTE_SANITIZER_PREFIX))
        return false;
    if (text_starts_with(text, "ERROR SUMMARY: "))
        return match_summary(match, start, text, text + strlen("ERROR SUMMARY: "));
    if (text_starts_with(text, "RACECHECK SUMMARY: ") && strchr(text, '('))
        return match_summary(match, start, text, strchr(text, '(') + 1);

    /* racecheck gives each hazard a severity. The summary counts any error that is not listed. */
    bool has_severity = starts_with_any(text, PHRASES("Error: ", "ERROR: "));
    text += has_severity ? strlen("Error: ") : 0;
    bool is_race = has_severity && (text_starts_with(text, "Race ") || strstr(text, " hazard "));
    bool is_leak = text_starts_with(text, "Leaked ") && is_digit(text[strlen("Leaked ")]);
    return (is_race || is_leak ||
            starts_with_any(text, PHRASES("Invalid __", "Uninitialized __", "Barrier error",
                                          "Host API memory access error", "Program hit cuda",
                                          "Program hit CUDA", "Program hit error",
                                          "Malloc/Free error", "Out-of-range shared or local",
                                          "Misaligned Shared or Local", "Hardware exception"))) &&
           match_error(match, start, text);
}

/* ---- Valgrind: "==4711== Invalid read of size 4" ---- */

static bool is_valgrind_error(const char *text)
{
    return starts_with_any(text,
                           PHRASES("Invalid read of size", "Invalid write of size",
                                   "Invalid free()", "Invalid alignment value", "Mismatched free()",
                                   "Mismatched new/delete", "Conditional jump or move depends",
                                   "Use of uninitialised value", "Syscall param ",
                                   "Source and destination overlap", "Jump to the invalid address",
                                   "Uninitialised byte(s) found", "Unaddressable byte(s) found",
                                   "Illegal memory pool address", "realloc() with size 0",
                                   "Possible data race during", "Conflicting load by thread",
                                   "Conflicting store by thread")) ||
           (text_starts_with(text, "Argument '") && strstr(text, "has a fishy")) ||
           (text_starts_with(text, "Thread #") &&
            (strstr(text, ": lock order") || strstr(text, " unlocked ")));
}

static bool read_valgrind(struct sanitizer_context *context, const char *line, const char *marker,
                          struct sanitizer_line *match)
{
    (void)context;
    const char *text = marker + strlen("== ");
    const char *process = skip_back(line, marker, DIGITS);
    /* --time-stamp=yes puts a time before the process id. */
    const char *start = suffix_before(line, skip_back(line, process, DIGITS ":. "), "==");
    if (process == marker || !start)
        return false;
    match->process = strtol(process, NULL, 10);
    if (text_starts_with(text, "ERROR SUMMARY: "))
        return match_summary(match, start, text, text + strlen("ERROR SUMMARY: "));
    match_error(match, start, text);
    if (is_digit(*text) && strstr(text, " are definitely lost in loss record")) {
        match->kind = SANITIZER_LEAK;
        return true;
    }
    return is_valgrind_error(text);
}

/* With --xml=yes, "<kind>" is followed by "<what>", or by "<xwhat>" and "<text>". */
static bool read_valgrind_xml(struct sanitizer_context *context, const char *line,
                              const char *marker, struct sanitizer_line *match)
{
    (void)line;
    const char *text = strchr(marker, '>') + 1;
    const char *element_before = text_starts_with(marker, "<what>") ? "</kind>" : "<xwhat>";
    bool is_tolerated_leak = strstr(text, " in loss record") && !strstr(text, "definitely lost");
    match->end = strstr(text, "</");
    match->label = VALGRIND_XML_LABEL;
    return context->previous && text_ends_with(context->previous, element_before) &&
           !is_tolerated_leak && match_error(match, text, text);
}

/* ---- ctest -T memcheck: "Memory checking results:", then "Memory Leak - 2" for each kind ---- */

static bool read_ctest_heading(struct sanitizer_context *context, const char *line,
                               const char *marker, struct sanitizer_line *match)
{
    (void)match;
    context->in_ctest_defects = text_equal(marker, CTEST_HEADING);
    context->ctest_prefix_length = (size_t)(marker - line);
    return false;
}

/* CTest lists memory that is still reachable as a potential leak, which is not an error. */
static bool read_ctest_defect(struct sanitizer_context *context, const char *line,
                              struct sanitizer_line *match)
{
    const char *text = line + strnlen(line, context->ctest_prefix_length);
    const char *end = text + strlen(text);
    const char *count = skip_back(text, end, DIGITS);
    context->in_ctest_defects = count < end && suffix_before(text, count, " - ");
    *match = (struct sanitizer_line){.tool = "CTest MemCheck", .label = CTEST_LABEL};
    return context->in_ctest_defects && !strstr(text, "Potential Memory Leak") &&
           match_error(match, text, text);
}

/* ---- LLVM's and GCC's runtimes: "==4711==ERROR: AddressSanitizer: heap-use-after-free" ---- */

static bool read_llvm(struct sanitizer_context *context, const char *line, const char *marker,
                      struct sanitizer_line *match)
{
    (void)context;
    static const char *const tools[][2] = {
        {": Address", "ASan"}, {": HWAddress", "HWASan"}, {": Leak", "LSan"},
        {": Thread", "TSan"},  {": Memory", "MSan"},      {": UndefinedBehavior", "UBSan"},
    };
    const char *text = marker + strlen("Sanitizer: ");
    const char *colon = NULL;
    for (size_t i = 0; !colon && i < ARRAY_SIZE(tools); i++) {
        colon = suffix_before(line, marker, tools[i][0]);
        match->tool = tools[i][1];
    }
    if (!colon)
        return false;
    const char *start = suffix_before(line, colon, "SUMMARY");
    if (start) {
        bool has_text = match_error(match, start, text);
        match->kind = SANITIZER_FAILED_SUMMARY;
        return has_text && !text_starts_with(text, "0 byte");
    }
    if ((start = suffix_before(line, colon, "ERROR")))
        return match_error(match, start, text);
    /* Two tools call their errors warnings. Their other warnings are about the tool itself. */
    start = suffix_before(line, colon, "WARNING");
    return start &&
           (strstr(text, " (pid=") ||
            starts_with_any(text, PHRASES("use-of-uninit", "data race"))) &&
           match_error(match, start, text);
}

/* ---- UBSan: "sum.c:12:40: runtime error: signed integer overflow" ---- */

/* Interpreters print "FILE:LINE: runtime error:" too. */
static bool is_ubsan_report(const char *file_end, const char *line, const char *text)
{
    static const char *const extensions[] = {".c",   ".cc", ".cpp", ".cxx", ".cu", ".hip", ".h",
                                             ".hpp", ".hh", ".cuh", ".tcc", ".m",  ".mm"};
    for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
        if (suffix_before(line, file_end, extensions[i]))
            return true;
    }
    return starts_with_any(text,
                           PHRASES("load of ", "store to ", "member access within",
                                   "member call on", "reference binding to", "shift exponent",
                                   "left shift of", "null pointer passed", "downcast of",
                                   "execution reached", "applying ", "implicit conversion")) ||
           strstr(text, " type '") || strstr(text, " overflowed to ");
}

static bool read_ubsan(struct sanitizer_context *context, const char *line, const char *marker,
                       struct sanitizer_line *match)
{
    (void)context;
    const char *text = marker + strlen(": runtime error: ");
    const char *start = marker;
    while (start > line && marker - start < MARKER_DISTANCE && !is_blank(start[-1]) &&
           !strchr("\"'[", start[-1]))
        start--;
    const char *file_end = skip_back(start, marker, DIGITS ":");
    bool has_line_number = *file_end == ':' && file_end < marker;
    bool lacks_source =
        suffix_before(line, marker, "<unknown>") || suffix_before(line, marker, ")");
    return (has_line_number || lacks_source) && is_ubsan_report(file_end, line, text) &&
           match_error(match, start, text);
}

/* ---- Oclgrind: "Invalid write of size 4 at global memory address 0x10", "Kernel: sum" ---- */

/* Its lines have no fixed prefix, so the report starts with the first of these words. */
static const char *find_oclgrind_error(const char *line)
{
    static const char *const openings[] = {
        "Invalid ",
        "Read-write data race",
        "Write-write data race",
        "Uninitialized ",
        "Controlflow depends",
        "Instruction depends",
        "Unaligned address",
        "Index (",
        "Work-group divergence",
        "Work-item finished",
    };
    const char *first = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(openings); i++) {
        const char *at = strstr(line, openings[i]);
        first = at && (!first || at < first) ? at : first;
    }
    return first;
}

static bool read_oclgrind_access(struct sanitizer_context *context, const char *line,
                                 const char *marker, struct sanitizer_line *match)
{
    (void)context;
    bool has_address_space =
        phrases_before(line, marker, PHRASES("global", "local", "private", "constant"));
    const char *start = has_address_space ? find_oclgrind_error(line) : NULL;
    return start && start < marker && match_error(match, start, start);
}

static bool read_oclgrind_kernel(struct sanitizer_context *context, const char *line,
                                 const char *marker, struct sanitizer_line *match)
{
    const char *previous = context->previous;
    bool is_indented = suffix_before(line, marker, "\t") || suffix_before(line, marker, "    ");
    const char *start = is_indented && previous ? find_oclgrind_error(previous) : NULL;
    match->is_previous = true;
    return start && match_error(match, start, start);
}

/* Reads a format whose marker is the start of the message. */
static bool read_at_marker(struct sanitizer_context *context, const char *line, const char *marker,
                           struct sanitizer_line *match)
{
    (void)context, (void)line;
    return match_error(match, marker, marker);
}

/* Reads a stored report that starts with a sanitizer_line.label. */
static bool read_after_label(struct sanitizer_context *context, const char *line,
                             const char *marker, struct sanitizer_line *match)
{
    (void)context;
    return marker == line && match_error(match, marker, strchr(marker, ':') + strlen(": "));
}

/* ---- Vulkan's validation layer: "Validation Error: [ VUID-vkCmdDraw-None-02699 ] ..." ---- */

static bool read_vulkan(struct sanitizer_context *context, const char *line, const char *marker,
                        struct sanitizer_line *match)
{
    const char *id = marker + strlen(": [ ");
    const char *start = suffix_before(line, marker, "Validation Error");
    if (start || phrases_before(line, marker, PHRASES("warning", "information")))
        context->in_vulkan_warning = !start;
    size_t length = strcspn(id, " ");
    return start && is_upper(*id) && strcspn(id, "-") < length &&
           text_starts_with(id + length, " ]") && match_error(match, start, id - strlen("[ "));
}

/* An application's debug callback may print the message without the layer's heading. */
static bool read_vulkan_rule(struct sanitizer_context *context, const char *line,
                             const char *marker, struct sanitizer_line *match)
{
    bool is_warning =
        context->in_vulkan_warning || phrases_find(line, marker, PHRASES("warning", "warn"));
    context->in_vulkan_warning = false;
    match_error(match, marker, marker);
    /* Treat it as a summary, so that it is not listed again after a recognised heading. */
    match->kind = SANITIZER_FAILED_SUMMARY;
    return !is_warning;
}

static const struct format {
    const char *marker;
    format_reader *read;
    const char *tool;
    bool checks_device;
} FORMATS[] = {
    {"== ", read_compute_sanitizer, "compute-sanitizer", true},
    {"== ", read_valgrind, "Valgrind"},
    {"<what>", read_valgrind_xml, "Valgrind"},
    {"<text>", read_valgrind_xml, "Valgrind"},
    {VALGRIND_XML_LABEL, read_after_label, "Valgrind"},
    {CTEST_HEADING, read_ctest_heading},
    {CTEST_LABEL, read_after_label, "CTest MemCheck"},
    {"Sanitizer: ", read_llvm},
    {": runtime error: ", read_ubsan, "UBSan"},
    {" memory address 0x", read_oclgrind_access, "Oclgrind", true},
    {"Kernel: ", read_oclgrind_kernel, "Oclgrind", true},
    {"Work-group divergence detected (", read_at_marker, "Oclgrind", true},
    {"Oclgrind - OpenCL runtime error detected", read_at_marker, "Oclgrind", true},
    {"OCLGRIND FATAL ERROR (", read_at_marker, "Oclgrind", true},
    {": [ ", read_vulkan, "Vulkan validation", true},
    {"The Vulkan spec states: ", read_vulkan_rule, "Vulkan validation", true},
};

/*
 * Returns whether the text at `start` is an argument of an echoed command or a parameter in a
 * test's name. A JSON field's value does not count as quoted, because loggers wrap real reports in
 * JSON.
 */
static bool is_quoted(const char *line, const char *start)
{
    bool after_bracket = false;
    for (const char *at = start; at > line && start - at < MARKER_DISTANCE;) {
        char c = *--at;
        const char *before = skip_back(line, at, " ");
        if (c == '"' || c == '\'')
            return (at == line || strchr(" =([", at[-1])) && !suffix_before(line, before, ":") &&
                   strchr(start, c) && !strstr(start, "MessageID = ");
        after_bracket |= c == ']';
        if (c == '[' && !after_bracket && at > line && is_name(at[-1]))
            return strchr(start, ']') != NULL;
    }
    return false;
}

bool sanitizer_format_match(struct sanitizer_context *context, const char *line,
                            struct sanitizer_line *match)
{
    if (context->in_ctest_defects && read_ctest_defect(context, line, match))
        return true;
    for (const struct format *format = FORMATS; format < FORMATS + ARRAY_SIZE(FORMATS); format++) {
        for (const char *at = line; (at = strstr(at, format->marker)); at++) {
            *match = (struct sanitizer_line){.tool = format->tool,
                                             .checks_device = format->checks_device};
            if (format->read(context, line, at, match) &&
                !is_quoted(match->is_previous ? context->previous : line, match->start))
                return true;
        }
    }
    return false;
}

bool sanitizer_format_may_match(const char *bytes, size_t length)
{
    /* Each marker contains one of these, and no tool puts a colour code inside them. */
    static const char *const parts[] = {
        "== ",    "Sanitizer:",          "runtime error",  " memory address 0x", "Kernel: ",
        ": [ ",   "divergence detected", "OCLGRIND FATAL", "Vulkan spec states", "<what>",
        "<text>", VALGRIND_XML_LABEL,    CTEST_HEADING,    CTEST_LABEL,
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (memmem(bytes, length, parts[i], strlen(parts[i])))
            return true;
    }
    return false;
}
