#include "agent/devices/backends/opencl/icd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

static const char *getenv_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

static void add_library(struct strings *libraries, const char *line)
{
    char *library = text_trimmed(line, strcspn(line, "\r\n"));
    if (*library && !strings_contain(libraries, library))
        strings_add(libraries, library);
    free(library);
}

static void add_file(struct strings *libraries, const char *path)
{
    struct error ignored;
    char *text = file_read_trimmed(path, &ignored);
    if (text)
        add_library(libraries, text);
    free(text);
}

static void add_dir(struct strings *libraries, const char *dir)
{
    struct strings names = {0};
    struct error ignored;
    file_list(dir, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (text_ends_with(names.items[i], ".icd"))
            add_file(libraries, path_in(dir, names.items[i]).text);
    }
    strings_free(&names);
}

void icd_list_drivers(struct strings *libraries)
{
    /* ocl-icd accepts a directory, an .icd file or a library in OCL_ICD_VENDORS. */
    const char *default_dir = getenv_or("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
    const char *vendors = getenv_or("OCL_ICD_VENDORS", default_dir);
    if (file_is_dir(vendors))
        add_dir(libraries, vendors);
    else if (text_ends_with(vendors, ".icd"))
        add_file(libraries, file_exists(vendors) ? vendors : path_in(default_dir, vendors).text);
    else if (strstr(vendors, ".so"))
        add_library(libraries, vendors);

    /* The Khronos loader also loads the libraries that this variable lists. */
    struct strings more = {0};
    strings_split(&more, getenv_or("OCL_ICD_FILENAMES", ""), ':');
    for (size_t i = 0; i < more.count; i++)
        add_library(libraries, more.items[i]);
    strings_free(&more);
}

char *icd_chosen_driver(void)
{
    struct error ignored;
    const char *dir = getenv("OCL_ICD_VENDORS");
    return dir ? file_read_trimmed(path_in(dir, OPENCL_ICD_FILE).text, &ignored) : NULL;
}

char *icd_make_dir(const char *base, const char *library, struct error *error)
{
    /* Older Khronos loaders need the final slash. */
    char *dir =
        mem_printf("%s/%.16s/", base, library ? digest_of(library, strlen(library)).hex : "none");
    char *line = mem_printf("%s\n", library ? library : "");
    struct path file = path_in(dir, OPENCL_ICD_FILE);
    bool ok =
        file_exists(file.text) || (file_make_dirs(dir, error) &&
                                   (!library || file_replace(file.text, line, FILE_CACHED, error)));
    free(line);
    if (!ok)
        mem_replace(&dir, NULL);
    return dir;
}

bool icd_share_dir(const char *dir, struct error *error)
{
    return ((chmod(path_in(dir, OPENCL_ICD_FILE).text, 0644) == 0 || errno == ENOENT) &&
            chmod(dir, 0755) == 0) ||
           error_errno(error, "cannot let the job user read %s", dir);
}
