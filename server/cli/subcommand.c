#include "server/cli/subcommand.h"

#include <stdlib.h>

#include "common/util/text.h"

static const struct verb *find_verb(struct cli *cli, const struct verb *verbs)
{
    const struct strings *words = &cli->arguments.words;
    struct strings names = {0};
    for (const struct verb *verb = verbs; verb->name; verb++)
        strings_add(&names, verb->name);
    const char *const *list = (const char *const *)names.items;
    int index = words->count ? text_index(list, words->items[0]) : -1;
    if (index < 0 && words->count) {
        options_unknown_command(cli->command->syntax.name, words->items[0], list, &cli->error);
    } else if (index < 0) {
        char *choices = text_choices(list);
        error_set(&cli->error, ERROR_INVALID, "'%s' needs a command; add %s",
                  cli->command->syntax.name, choices);
        free(choices);
    }
    strings_free(&names);
    return index < 0 ? NULL : &verbs[index];
}

/* A word too many is not quoted, since it may be a secret. */
static bool check_words(struct cli *cli, const struct verb *verb)
{
    const char *command = cli->command->syntax.name;
    size_t count = cli->arguments.words.count - 1;
    return (count == verb->words && !cli->arguments.has_command) ||
           error_set(&cli->error, ERROR_INVALID, "'%s %s' takes %zu argument%s; see '%s --help'",
                     command, verb->name, verb->words, text_plural((int64_t)verb->words), command);
}

int verbs_run(struct cli *cli, const struct verb *verbs)
{
    const struct verb *verb = find_verb(cli, verbs);
    json_t *answer = verb && check_words(cli, verb) && cli_connect(cli) ? verb->call(cli) : NULL;
    if (!answer)
        return COMMAND_FAILED;
    if (cli->arguments.json)
        cli_print_json(cli, answer);
    else
        verb->print(cli, answer);
    json_decref(answer);
    return EXIT_PASSED;
}

void verbs_add_path(const struct cli *cli, const char *collection, struct buffer *path)
{
    char *name = mem_check(curl_easy_escape(NULL, cli->arguments.words.items[1], 0));
    buffer_printf(path, "/api/v1/%s/%s", collection, name);
    curl_free(name);
}
