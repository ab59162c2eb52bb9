#include "common/config/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"

static const struct field CONFIG = {"config", FIELD_PATH, .argument = "FILE",
                                    .help = "read settings from a YAML file; flags win"};
static const struct field JSON = {"json", FIELD_FLAG, .help = "print one JSON document"};
static const struct field HELP = {"help", FIELD_FLAG, .help = "show this text", .letter = 'h'};
static const struct field VERSION = {"version", FIELD_FLAG, .help = "show the version"};

/* getopt_long returns FIRST_CODE + i for flag number i, which is above every short flag. */
#define FIRST_CODE 256

struct parser {
    const struct command_syntax *syntax;
    struct vec fields;
    struct strings names; /* each field's flag, without the dashes */
    struct vec given;     /* the fields on the command line, in order */
    struct strings values;
};

static void add_field(struct parser *parser, const struct field *field)
{
    char *name = mem_strdup(field->flag ? field->flag : field->name);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    vec_push(&parser->fields, (void *)field);
    strings_take(&parser->names, name);
}

static void list_fields(struct parser *parser)
{
    const struct command_syntax *syntax = parser->syntax;
    for (const struct field *field = syntax->fields; field && field->name; field++)
        add_field(parser, field);
    if (syntax->takes_config)
        add_field(parser, &CONFIG);
    if (syntax->takes_json)
        add_field(parser, &JSON);
    add_field(parser, &HELP);
    add_field(parser, &VERSION);
}

static void print_help(const struct parser *parser)
{
    struct strings forms = {0};
    strings_split(&forms, parser->syntax->usage, '\n');
    for (size_t i = 0; i < forms.count; i++)
        printf("%s %s %s\n", i ? "      " : "Usage:", parser->syntax->name, forms.items[i]);
    strings_free(&forms);

    printf("\n%s\n\nOptions:\n", parser->syntax->description);
    struct strings flags = {0};
    size_t width = 0;
    for (size_t i = 0; i < parser->fields.count; i++) {
        const struct field *field = parser->fields.items[i];
        struct buffer flag = {0};
        if (field->letter)
            buffer_printf(&flag, "-%c, ", field->letter);
        buffer_printf(&flag, "--%s %s", parser->names.items[i],
                      field->argument ? field->argument : "");
        width = flag.length > width ? flag.length : width;
        strings_take(&flags, buffer_take(&flag));
    }
    for (size_t i = 0; i < flags.count; i++)
        printf("  %-*s  %s\n", (int)width, flags.items[i],
               ((const struct field *)parser->fields.items[i])->help);
    strings_free(&flags);
}

static bool report_unknown(const struct parser *parser, const char *word, struct error *error)
{
    char *flag = mem_strndup(word, strcspn(word, "="));
    const char *const *names = (const char *const *)parser->names.items;
    const char *nearest = text_nearest(names, flag + strspn(flag, "-"));
    if (text_starts_with(flag, "--") && text_index(names, flag + 2) >= 0)
        error_set(error, ERROR_INVALID, "%s takes no value; give it alone", flag);
    else if (nearest)
        error_set(error, ERROR_INVALID, "unknown flag %s; did you mean --%s?", flag, nearest);
    else
        error_set(error, ERROR_INVALID, "unknown flag %s; see '%s --help'", flag,
                  parser->syntax->name);
    free(flag);
    return false;
}

/* Records the flag that getopt_long returned as code, having read it from word. */
static bool take_flag(struct parser *parser, int code, const char *word, struct error *error)
{
    if (code == ':')
        return error_set(error, ERROR_INVALID, "%s needs a value; see '%s --help'", word,
                         parser->syntax->name);
    for (size_t i = 0; i < parser->fields.count; i++) {
        const struct field *field = parser->fields.items[i];
        /* Abbreviations are refused, because a new flag could change their meaning. */
        bool whole =
            code == FIRST_CODE + (int)i && strcspn(word + 2, "=") == strlen(parser->names.items[i]);
        if (whole || code == field->letter) {
            vec_push(&parser->given, (void *)field);
            strings_add(&parser->values, field->type == FIELD_FLAG ? "true" : optarg);
            return true;
        }
    }
    return report_unknown(parser, word, error);
}

static bool scan(struct parser *parser, int argc, char **argv, struct arguments *arguments,
                 struct error *error)
{
    struct option *options = mem_alloc((parser->fields.count + 1) * sizeof(*options));
    struct buffer letters = {0};
    buffer_add(&letters, "-:"); /* keep the arguments' order, and return ':' for a missing value */
    for (size_t i = 0; i < parser->fields.count; i++) {
        const struct field *field = parser->fields.items[i];
        bool bare = field->type == FIELD_FLAG;
        options[i] = (struct option){parser->names.items[i], bare ? no_argument : required_argument,
                                     NULL, FIRST_CODE + (int)i};
        if (field->letter)
            buffer_printf(&letters, "%c%s", field->letter, bare ? "" : ":");
    }

    bool ok = true;
    opterr = 0;
    optind = 0;
    /* Continue after a bad flag, so that --help and --json still work. Keep the first error. */
    struct error later;
    for (int next = 1; next < argc; next = optind) {
        int code = getopt_long(argc, argv, letters.data, options, NULL);
        if (code == -1) {
            arguments->has_command = true;
            for (int i = optind; i < argc; i++)
                strings_add(&arguments->command, argv[i]);
            break;
        }
        if (code == 1)
            strings_add(&arguments->positional, optarg);
        else
            ok &= take_flag(parser, code, argv[next], ok ? error : &later);
    }
    buffer_free(&letters);
    free(options);
    return ok;
}

/* Returns the last value that was given for a field, or NULL. */
static const char *value_of(const struct parser *parser, const struct field *field)
{
    for (size_t i = parser->given.count; i-- > 0;) {
        if (parser->given.items[i] == field)
            return parser->values.items[i];
    }
    return NULL;
}

static bool apply_config(const struct parser *parser, void *target, struct error *error)
{
    const char *path = value_of(parser, &CONFIG);
    struct document document;
    if (!path)
        return true;
    if (!document_load(&document, path, error))
        return error->code == ERROR_INVALID ? false : error_remedy(error, "check --config");
    bool ok = json_is_null(document.root) ||
              fields_read(parser->syntax->fields, &document, document.root, target, error);
    document_free(&document);
    return ok;
}

static bool apply_flags(const struct parser *parser, void *target, struct error *error)
{
    for (size_t i = 0; i < parser->given.count; i++) {
        const struct field *field = parser->given.items[i];
        if (field == &CONFIG || field == &JSON)
            continue;
        json_t *value = json_string_nocheck(parser->values.items[i]);
        bool ok = field_set(field, value, target, error);
        json_decref(value);
        for (size_t j = 0; !ok; j++) {
            if (parser->fields.items[j] == field)
                return error_prefix(error, "--%s", parser->names.items[j]);
        }
    }
    return true;
}

enum options_result options_parse(const struct command_syntax *syntax, int argc, char **argv,
                                  void *target, struct arguments *arguments, struct error *error)
{
    struct parser parser = {.syntax = syntax};
    *arguments = (struct arguments){0};
    list_fields(&parser);

    enum options_result result = OPTIONS_INVALID;
    bool scanned = scan(&parser, argc, argv, arguments, error);
    arguments->json = value_of(&parser, &JSON) != NULL;
    if (value_of(&parser, &HELP)) {
        print_help(&parser);
        result = OPTIONS_ANSWERED;
    } else if (value_of(&parser, &VERSION)) {
        printf(arguments->json ? "{\"program\": \"%.*s\", \"version\": \"%s\"}\n" : "%.*s %s\n",
               (int)strcspn(syntax->name, " "), syntax->name, CI_FARM_VERSION);
        result = OPTIONS_ANSWERED;
    } else if (scanned && apply_config(&parser, target, error) &&
               apply_flags(&parser, target, error)) {
        result = OPTIONS_PROCEED;
    }

    vec_free(&parser.fields);
    vec_free(&parser.given);
    strings_free(&parser.names);
    strings_free(&parser.values);
    return result;
}

void arguments_free(struct arguments *arguments)
{
    strings_free(&arguments->positional);
    strings_free(&arguments->command);
}

bool options_expect_positional(const struct command_syntax *syntax,
                               const struct arguments *arguments, size_t count, struct error *error)
{
    const struct strings *words = &arguments->positional;
    int form = (int)strcspn(syntax->usage, "\n");
    if (words->count > count || arguments->command.count)
        return error_set(error, ERROR_INVALID, "unexpected argument '%s'; use '%s %.*s'",
                         words->count > count ? words->items[count] : arguments->command.items[0],
                         syntax->name, form, syntax->usage);
    return words->count == count ||
           error_set(error, ERROR_INVALID, "an argument is missing; use '%s %.*s'", syntax->name,
                     form, syntax->usage);
}

bool options_unknown_command(const char *program, const char *word, const char *const *commands,
                             struct error *error)
{
    const char *nearest = text_nearest(commands, word);
    if (nearest)
        return error_set(error, ERROR_INVALID, "unknown command '%s'; did you mean '%s'?", word,
                         nearest);
    return error_set(error, ERROR_INVALID, "unknown command '%s'; see '%s --help'", word, program);
}
