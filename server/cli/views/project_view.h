/* Projects, as the server describes them, for people to read. */
#pragma once

#include "common/util/json.h"

/* Its settings, any secrets that have just been made, and its history if it has that. */
void project_view_print(const json_t *project, const char *server_url);
void project_view_print_list(const json_t *projects);
