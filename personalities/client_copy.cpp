#include "personalities/client_copy.hpp"

#include <sys/statvfs.h>

#include <filesystem>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

bool can_hold_libraries(const std::string& directory) {
    struct statvfs mount {};
    return can_be_preloaded(directory) && statvfs(directory.c_str(), &mount) == 0 &&
           (mount.f_flag & ST_NOEXEC) == 0;
}

// Reuses the copy made for an earlier app. A partial copy is removed.
bool copy_into(const fs::path& directory, const fs::path& file) {
    const fs::path copy = directory / file.filename();
    std::error_code failure;
    fs::copy_file(file, copy, fs::copy_options::skip_existing, failure);
    if (!failure)
        return true;
    fs::remove(copy, failure);
    return false;
}

} // namespace

bool can_be_preloaded(const std::string& path) {
    return path.find_first_of(" :") == std::string::npos;
}

std::vector<Edit> with_client_copied(std::vector<Edit> edits, const std::string& tmp_dir,
                                     const std::string& shm_dir) {
    for (Edit& edit : edits) {
        // TMPDIR comes second, as it may be anywhere, and Charliecloud mounts it elsewhere.
        for (const std::string& directory : {shm_dir, tmp_dir}) {
            if (!edit.copied || !can_hold_libraries(directory))
                continue;
            const fs::path preload = edit.value;
            if (copy_into(directory, preload.parent_path() / "libjobshell-client.so") &&
                copy_into(directory, preload)) {
                edit.value = directory / preload.filename();
                edit.copied = false;
            }
        }
    }
    // If the client cannot be preloaded, drop the edit. The tasks then use the openpmix front end.
    std::erase_if(edits,
                  [](const Edit& edit) { return edit.copied && !can_be_preloaded(edit.value); });
    return edits;
}

} // namespace jobshell
