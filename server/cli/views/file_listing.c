#include "server/cli/views/file_listing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/table.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define SIZE_COLUMN_WIDTH 10
#define END_OF_BUNDLE "\n      ]\n    }"

/* ---- As a table ---- */

static int job_width(const struct file_listing *listing)
{
    int width = snprintf(NULL, 0, "%" PRId64, listing->highest_job);
    return width > 3 ? width : 3;
}

static void print_heading(const struct file_listing *listing)
{
    struct buffer line = {0};
    char *text = mem_printf("%*s  %*s  PATH", job_width(listing), "JOB", SIZE_COLUMN_WIDTH, "SIZE");
    style_add(&line, stream_has_colour(stdout), STYLE_DIM, text);
    puts(line.data);
    free(text);
    buffer_free(&line);
}

static void print_row(const struct file_listing *listing, const json_t *file, bool colour)
{
    const char *target = json_get_text(file, "target");
    bool is_directory = text_equal(json_get_text(file, "type"), "folder");
    struct buffer line = {0};
    buffer_printf(&line, "%*" PRId64 "  %*s  ", job_width(listing), listing->job, SIZE_COLUMN_WIDTH,
                  is_directory || target ? "" : units_size(json_get_int(file, "size")).text);
    style_add(&line, colour, is_directory ? STYLE_DIM : STYLE_PLAIN,
              json_get_text_or(file, "path", ""));
    buffer_add(&line, target ? " -> " : is_directory ? "/" : "");
    style_add(&line, colour, STYLE_PLAIN, target ? target : "");
    puts(line.data);
    buffer_free(&line);
}

/* ---- As JSON ---- */

static void print_value(const json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
}

static void print_bundle(const struct file_listing *listing, json_t *bundle)
{
    const char *key;
    json_t *value;
    if (listing->job)
        fputs(END_OF_BUNDLE ",\n    {\n", stdout);
    else
        printf("{\n  \"%s\": [\n    {\n", listing->key);
    json_object_foreach (bundle, key, value) {
        printf("      \"%s\": ", key);
        print_value(value);
        fputs(",\n", stdout);
    }
    fputs("      \"files\": [", stdout);
}

/* ---- Public functions ---- */

void file_listing_add_bundle(struct file_listing *listing, json_t *bundle)
{
    if (listing->json)
        print_bundle(listing, bundle);
    else if (!listing->job)
        print_heading(listing);
    listing->job = json_get_int(bundle, "job");
    listing->has_files = false;
}

void file_listing_add_files(struct file_listing *listing, const json_t *files)
{
    bool colour = stream_has_colour(stdout);
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (listing->json) {
            fputs(listing->has_files ? ",\n        " : "\n        ", stdout);
            print_value(json_array_get(files, i));
        } else {
            print_row(listing, json_array_get(files, i), colour);
        }
        listing->has_files = true;
    }
}

bool file_listing_finish(const struct file_listing *listing, const char *error)
{
    if (!listing->json || (error && !listing->job))
        return false;
    if (listing->job)
        fputs(END_OF_BUNDLE "\n  ]", stdout);
    else
        printf("{\n  \"%s\": []", listing->key);
    if (error) {
        json_t *message = json_text(error);
        fputs(",\n  \"error\": ", stdout);
        print_value(message);
        json_decref(message);
    }
    fputs("\n}\n", stdout);
    return true;
}
