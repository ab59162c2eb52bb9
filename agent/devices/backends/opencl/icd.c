#include "agent/devices/backends/opencl/icd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

static const char *setting(const char *name, const char *fallback)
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
    struct error unreadable;
    char *text = file_read_trimmed(path, &unreadable);
    if (text)
        add_library(libraries, text);
    free(text);
}

static void add_folder(struct strings *libraries, const char *folder)
{
    struct strings names = {0};
    struct error unreadable;
    file_list(folder, &names, &unreadable);
    for (size_t i = 0; i < names.count; i++) {
        if (text_ends_with(names.items[i], ".icd"))
            add_file(libraries, path_in(folder, names.items[i]).text);
    }
    strings_free(&names);
}

void icd_list_drivers(struct strings *libraries)
{
    /* To ocl-icd, OCL_ICD_VENDORS is a folder, an .icd file, or else a library. */
    const char *usual = setting("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
    const char *vendors = setting("OCL_ICD_VENDORS", usual);
    if (file_is_dir(vendors))
        add_folder(libraries, vendors);
    else if (text_ends_with(vendors, ".icd"))
        add_file(libraries, file_exists(vendors) ? vendors : path_in(usual, vendors).text);
    else if (strstr(vendors, ".so"))
        add_library(libraries, vendors);

    /* The Khronos loader takes more from here. */
    struct strings more = {0};
    strings_split(&more, setting("OCL_ICD_FILENAMES", ""), ':');
    for (size_t i = 0; i < more.count; i++)
        add_library(libraries, more.items[i]);
    strings_free(&more);
}

char *icd_chosen_driver(void)
{
    struct error none;
    const char *folder = getenv("OCL_ICD_VENDORS");
    return folder ? file_read_trimmed(path_in(folder, OPENCL_ICD_FILE).text, &none) : NULL;
}

char *icd_folder(const char *base, const char *library, struct error *error)
{
    /* Older Khronos loaders need the final slash. */
    char *folder =
        mem_printf("%s/%.16s/", base, library ? digest_of(library, strlen(library)).hex : "none");
    char *line = mem_printf("%s\n", library ? library : "");
    struct path file = path_in(folder, OPENCL_ICD_FILE);
    bool ok =
        file_exists(file.text) || (file_make_dirs(folder, error) &&
                                   (!library || file_replace(file.text, line, FILE_CACHED, error)));
    free(line);
    if (!ok)
        mem_replace(&folder, NULL);
    return folder;
}

bool icd_share_folder(const char *folder, struct error *error)
{
    return ((chmod(path_in(folder, OPENCL_ICD_FILE).text, 0644) == 0 || errno == ENOENT) &&
            chmod(folder, 0755) == 0) ||
           error_errno(error, "cannot let the job user read %s", folder);
}
