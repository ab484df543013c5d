#include "precedence.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char parameter_prefix[] = "OMPI_MCA_";

static const char* variable(struct StatedSettings stated, const char* name) {
    return stated.variable(name, stated.environment);
}

// The last "NAME = VALUE" line wins. Blanks and quotes in the value mean nothing in a list.
static bool find_in_text(const char* text, const char* name, char value[longest_setting]) {
    bool found = false;
    for (const char* line = text; *line != '\0'; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n\xEF\xBB\xBF");
        if (strncmp(line, "--mca ", 6) == 0 || strncmp(line, "-mca ", 5) == 0)
            line += strcspn(line, " ") + 1;
        const size_t length = strcspn(line, " \t=\n");
        if (length != strlen(name) || strncmp(line, name, length) != 0)
            continue;
        found = true;
        size_t size = 0;
        for (const char* next = line + length; strchr("#\n", *next) == NULL; ++next)
            if (strchr(" \t\r=\"'", *next) == NULL && size + 1 < longest_setting)
                value[size++] = *next;
        value[size] = '\0';
    }
    return found;
}

static bool find_parameter(struct StatedSettings stated, const char* name,
                           char value[longest_setting]) {
    char variable_name[128];
    snprintf(variable_name, sizeof variable_name, "%s%s", parameter_prefix, name);
    const char* exported = variable(stated, variable_name);
    if (exported != NULL)
        snprintf(value, longest_setting, "%s", exported);
    return exported != NULL ||
           (stated.parameter_files != NULL && find_in_text(stated.parameter_files, name, value));
}

static bool append_file(char** text, const char* folder, const char* name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, name);
    FILE* file = fopen(path, "re");
    if (file == NULL)
        return false;
    char* added = NULL;
    size_t capacity = 0;
    char* joined = NULL;
    if (getdelim(&added, &capacity, '\0', file) > 0 &&
        asprintf(&joined, "%s\n%s", *text, added) >= 0) {
        free(*text);
        *text = joined;
    }
    free(added);
    fclose(file);
    return true;
}

// Every installation has this file. If it is not found, it is in a folder that we cannot guess.
static bool append_site_file(char** text, const char* library, struct StatedSettings stated,
                             char folder[PATH_MAX]) {
    const char* const name = "/openmpi-mca-params.conf";
    const char* const configured = variable(stated, "OPAL_SYSCONFDIR");
    const char* const prefix = variable(stated, "OPAL_PREFIX");
    if (configured != NULL)
        snprintf(folder, PATH_MAX, "%s", configured);
    else if (prefix != NULL)
        snprintf(folder, PATH_MAX, "%s/etc", prefix);
    else
        snprintf(folder, PATH_MAX, "%.*s/../etc", (int)(strrchr(library, '/') - library), library);
    if (append_file(text, folder, name))
        return true;
    static const char* const distributions[] = {"/etc/openmpi", "/etc/openmpi-x86_64",
                                                "/etc/openmpi-ppc64le", "/etc/openmpi-aarch64"};
    const bool is_packaged =
        strncmp(library, "/usr/lib", 8) == 0 || strncmp(library, "/lib", 4) == 0;
    for (size_t index = 0; is_packaged && index < COUNT(distributions); ++index) {
        snprintf(folder, PATH_MAX, "%s", distributions[index]);
        if (append_file(text, folder, name))
            return true;
    }
    return false;
}

static bool has_any_parameter(struct StatedSettings stated, const char* const* names,
                              size_t count) {
    char value[longest_setting];
    for (size_t index = 0; index < count; ++index)
        if (find_parameter(stated, names[index], value))
            return true;
    return false;
}

// Open MPI warns of a variable that the site's override file also sets.
static bool is_overridden(const char* folder) {
    static const char* const frameworks[] = {"pml", "mtl", "btl", "accelerator"};
    char* text = strdup("");
    char value[longest_setting];
    bool found = false;
    if (text != NULL && append_file(&text, folder, "/openmpi-mca-params-override.conf"))
        for (size_t index = 0; index < COUNT(frameworks); ++index)
            found = found || find_in_text(text, frameworks[index], value);
    free(text);
    return found;
}

char* read_parameter_files(const char* library, struct StatedSettings stated) {
    static const char* const further_files[] = {
        "mca_base_param_files", "mca_param_files", "mca_base_param_file_prefix",
        "mca_base_envar_file_prefix", "mca_base_override_param_file"};
    char* text = strchr(library, '/') != NULL ? strdup("") : NULL;
    char folder[PATH_MAX];
    const char* const home = variable(stated, "HOME");
    if (text != NULL && home != NULL && append_site_file(&text, library, stated, folder)) {
        append_file(&text, home, "/.openmpi/mca-params.conf");
        stated.parameter_files = text;
        if (!has_any_parameter(stated, further_files, COUNT(further_files)) &&
            !is_overridden(folder))
            return text;
    }
    free(text);
    return NULL;
}

static bool list_has(const char* list, const char* item, size_t length) {
    for (; *list != '\0'; list += strcspn(list, ",")) {
        list += strspn(list, "^,");
        if (strcspn(list, ",") == length && strncmp(list, item, length) == 0)
            return true;
    }
    return false;
}

// Some users ask for UCX or OFI over TCP or shared memory, even where there is no fabric.
static bool asks_for_transport(struct StatedSettings stated) {
    static const char* const variables[] = {"FI_PROVIDER", "UCX_TLS",      "UCX_NET_DEVICES",
                                            "PSM_DEVICES", "PSM2_DEVICES", "PSM3_DEVICES"};
    static const char* const parameters[] = {"opal_common_ucx_tls",
                                             "opal_common_ucx_devices",
                                             "pml_ucx_tls",
                                             "pml_ucx_devices",
                                             "pml_ucx_priority",
                                             "pml_cm_priority",
                                             "opal_common_ofi_provider_include",
                                             "mtl_ofi_provider_include",
                                             "btl_ofi_provider_include",
                                             "coll_ucc_enable"};
    static const char* const frameworks[] = {"pml", "mtl", "btl", "osc"};
    static const char* const transports[] = {"ucx", "uct",  "ofi",    "cm",
                                             "psm", "psm2", "openib", "usnic"};
    for (size_t index = 0; index < COUNT(variables); ++index) {
        const char* value = variable(stated, variables[index]);
        if (value != NULL && strcmp(value, "^cma") != 0) // which the preload sets in a container
            return true;
    }
    char list[longest_setting];
    for (size_t index = 0; index < COUNT(frameworks); ++index) {
        if (!find_parameter(stated, frameworks[index], list))
            continue;
        if (list[0] == '^' && list_has(list, "ob1", strlen("ob1")))
            return true;
        for (size_t next = 0; list[0] != '^' && next < COUNT(transports); ++next)
            if (list_has(list, transports[next], strlen(transports[next])))
                return true;
    }
    return has_any_parameter(stated, parameters, COUNT(parameters));
}

// A list either includes or excludes, and a variable replaces the list in the files.
static bool merge_exclusions(const char* derived, char list[longest_setting]) {
    const size_t stated_size = strlen(list);
    if (list[0] != '^' || stated_size + strlen(derived) + 1 >= longest_setting)
        return false;
    for (const char* item = derived; *item != '\0'; item += strcspn(item, ",")) {
        item += strspn(item, "^,");
        const size_t length = strcspn(item, ",");
        const size_t size = strlen(list);
        if (!list_has(list, item, length))
            snprintf(list + size, longest_setting - size, ",%.*s", (int)length, item);
    }
    return strlen(list) > stated_size;
}

static bool sets_memory_hooks(struct StatedSettings stated) {
    return variable(stated, "UCX_MEM_MMAP_HOOK_MODE") != NULL ||
           variable(stated, "UCX_MEM_MALLOC_HOOKS") != NULL ||
           variable(stated, "UCX_MEM_CUDA_HOOK_MODE") != NULL;
}

bool settle_setting(const char* name, const char* derived, struct StatedSettings stated,
                    char value[longest_setting]) {
    const size_t prefix_size = strlen(parameter_prefix);
    if (strncmp(name, parameter_prefix, prefix_size) == 0) {
        if (stated.parameter_files == NULL || asks_for_transport(stated))
            return false;
        if (find_parameter(stated, name + prefix_size, value) && value[0] != '\0')
            return merge_exclusions(derived, value);
    }
    if (strncmp(name, "UCX_", 4) == 0 && (asks_for_transport(stated) || sets_memory_hooks(stated)))
        return false;
    snprintf(value, longest_setting, "%s", derived);
    return variable(stated, name) == NULL;
}
